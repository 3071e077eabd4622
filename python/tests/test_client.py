"""`evaluate` and `evaluate_many`, on the real binary but for the faults that it cannot be asked for."""

import itertools
import multiprocessing
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import pytest
from conftest import Workers
from samples import EVALUATOR, scoring

from wasmeval import HostError, Request, RequestError, evaluate, evaluate_many


def score(number: int) -> float:
    return evaluate(EVALUATOR, scoring(number)["candidate"])["score"]


def test_paths_follow_the_current_folder_and_edits(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    for name, number in [("a", 1), ("b", 2), ("b", 3)]:
        (tmp_path / name).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        Path("evaluate.py").write_text(EVALUATOR["source"].replace("f()", f"f() + {number}"))
        Path("solution.py").write_text(f"def f(): return {number}")
        assert evaluate("evaluate.py", Path("solution.py"))["score"] == 2 * number


def test_edits_to_folders_and_imports_are_seen(tmp_path: Path, workers: Workers) -> None:
    (tmp_path / "data").mkdir()
    (tmp_path / "evaluate.py").write_text(
        "import base\ndef evaluate(c): return {'pass': True, 'score': base.N + int(open('/data/n').read())}"
    )
    scores = []
    for name, text in [("base.py", "N = 1"), ("data/n", "10"), ("base.py", "N = 2"), ("data/n", "20"), ("other", "")]:
        (tmp_path / name).write_text(text)
        scores.append(evaluate(tmp_path / "evaluate.py", {"source": ""}, data=tmp_path / "data").get("score"))
    assert scores == [None, 11, 12, 22, 22]
    assert len(workers.pids) == 1


def test_data_and_params_reach_the_evaluator() -> None:
    source = "import wasmeval\ndef evaluate(c):\n    return {'pass': True, 'score': %s}"
    evaluator = {"source": source % "open('/data/x', 'rb').read()[0] + wasmeval.params['n']"}
    result = evaluate(evaluator, {"source": ""}, data={"files": {"x": b"\xff"}}, params={"n": 1})
    assert result["score"] == 256


def test_a_failing_candidate_is_a_result_without_a_score() -> None:
    result = evaluate(EVALUATOR, {"source": "def f():\n    while True: pass"}, fuel=10**8, timeout=600)
    assert (result["pass"], result["outcome"], result["blame"]) == (False, "out_of_fuel", "candidate")
    assert "score" not in result


def test_the_limit_on_compiling_reaches_the_host() -> None:
    with pytest.raises(RequestError, match="not a length of time"):
        evaluate(EVALUATOR, {"source": ""}, compile_timeout="soon")


@pytest.mark.parametrize("bad", [{"evaluator": "missing.py"}, {"fule": 1}, {"params": {"x": object()}}])
def test_a_bad_request_is_an_error_in_its_turn(bad: Any) -> None:
    requests = [scoring(0), scoring(1) | bad, scoring(2)]
    first, error, last = evaluate_many(requests, return_errors=True)
    assert isinstance(error, RequestError) and error.id == 1
    assert isinstance(first, dict) and isinstance(last, dict) and (first["score"], last["score"]) == (0, 2)
    results = evaluate_many(requests)
    assert next(results)["score"] == 0
    with pytest.raises(RequestError):
        next(results)


def test_results_come_before_the_failure_of_the_iterable() -> None:
    results = evaluate_many(scoring(6 // number) for number in (3, 2, 0))
    assert [next(results)["score"], next(results)["score"]] == [2, 3]
    with pytest.raises(ZeroDivisionError):
        next(results)


def test_calls_share_one_worker_until_it_is_killed(workers: Workers) -> None:
    assert [score(1), score(2)] == [1, 2]
    assert len(workers.pids) == 1
    workers.kill_latest()
    assert score(3) == 3
    assert len(workers.pids) == 2


def test_a_stream_outlives_many_killed_workers(workers: Workers) -> None:
    seen = []
    for result in evaluate_many(map(scoring, range(300)), jobs=1):
        seen.append((result["id"], result["score"]))
        if len(seen) % 50 == 1:
            workers.kill_latest()
    assert seen == [(number, number) for number in range(300)]
    assert len(workers.pids) == 7


def test_an_endless_stream_is_read_a_bounded_way_and_can_be_left(workers: Workers) -> None:
    numbers = itertools.count()
    results = evaluate_many(map(scoring, numbers), jobs=2)
    assert [result["score"] for result in itertools.islice(results, 100)] == list(range(100))
    assert next(numbers) <= 100 + 64
    results.close()
    assert score(-1) == -1


def test_an_abandoned_worker_is_ended(workers: Workers) -> None:
    workers.run("""read -r _; read -r _; echo '{"pass":true}'; exec cat >/dev/null""")
    results = evaluate_many(map(scoring, itertools.count()))
    next(results)
    del results
    with pytest.raises(ProcessLookupError):
        os.kill(workers.pids[0], 0)


def test_lines_larger_than_a_pipe_do_not_deadlock() -> None:
    source = "#" * 300_000 + "\ndef f():\n    print('x' * 100_000)\n    return 1"
    requests = [Request(evaluator=EVALUATOR, candidate={"source": source})] * 20
    assert [result["score"] for result in evaluate_many(requests, jobs=1)] == [1] * 20


def test_retries_end_at_the_request_that_kills_workers(workers: Workers) -> None:
    workers.run("""while read -r line; do case $line in *'return 2'*) kill -9 $$;; esac; echo '{"pass":true}'; done""")
    results = evaluate_many(map(scoring, range(5)))
    assert [next(results)["id"], next(results)["id"]] == [0, 1]
    with pytest.raises(HostError, match="4 workers died on request 2; the last was killed by signal 9"):
        next(results)
    assert len(workers.pids) == 4


def test_a_fault_of_the_host_is_raised_and_not_retried(workers: Workers) -> None:
    workers.run("echo 'the runtime is broken' >&2; exit 3")
    with pytest.raises(HostError, match="the runtime is broken"):
        list(evaluate_many([scoring(1)], return_errors=True))
    assert len(workers.pids) == 1


def test_a_missing_binary_is_a_host_error(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setenv("WASMEVAL_BINARY", str(tmp_path / "missing"))
    with pytest.raises(HostError, match="cannot start"):
        score(1)


def test_threads_get_their_own_results() -> None:
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(score, range(60))) == list(range(60))


def test_a_fork_leaves_the_parents_workers_alone(workers: Workers) -> None:
    results: Iterator[Any] = evaluate_many(map(scoring, range(80)), jobs=1)
    assert (next(results)["score"], score(-1)) == (0, -1)
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.map(score, range(5)) == list(range(5))
    assert [result["score"] for result in results] == list(range(1, 80))
    assert score(-2) == -2
    assert len(workers.pids) == 3
