"""More jobs, and more lines."""

import contextlib
import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from . import python_guests, rust_guests
from .bench import Bench, check_result
from .mission import Mission
from .table import Row, Target
from .timing import Missing, Turns, check, marginal, run

BUSY_EVALUATOR = """
from pathlib import Path

def evaluate(candidate):
    total = sum(number % 7 for number in range(70_000))
    return {"pass": total == 210_000, "score": float(Path("/candidate/score.txt").read_text())}
"""


def in_two_processes(bench: Bench, count: int) -> float:
    """Seconds for two batches of `count` Rust pairs side by side, which shows what the machine's second core gives."""
    lines = (json.dumps({"id": number} | rust_guests.pair(bench)) for number in range(count))
    folder = bench.folder({"lines": "\n".join(lines)})
    both = '"$0" batch --jobs 1 lines >first & "$0" batch --jobs 1 lines >second && wait $!'
    seconds = run("sh", "-c", both, bench.wasmeval, cwd=folder).wall
    for name in ("first", "second"):
        results = (folder / name).read_text().splitlines()
        check(len(results) == count, f"batch gave {len(results)} results for {count} lines")
        for number, result in enumerate(results):
            check_result(json.loads(result), number)
    return seconds


def two_jobs(bench: Bench) -> Iterator[Row]:
    if len(os.sched_getaffinity(0)) < 2:
        raise Missing("this machine has one core")
    mission = Mission(bench, evaluator=BUSY_EVALUATOR)
    bench.batch([rust_guests.pair(bench)])

    def experiment(jobs: int) -> float:
        return marginal(lambda count: mission.search(count, jobs), bench.size(100, 10))

    # A machine's speed drifts more than the margin of this target, so it takes many rounds.
    rounds, target = bench.size(15, 1), Target("rate", 1.8)
    rust = partial(rust_guests.seconds_for_a_pair, bench)
    # Half of the lines for each, so that the run is as long as that of two jobs.
    apart = partial(marginal, partial(in_two_processes, bench), rust_guests.pairs_in_a_run(bench) // 2)
    turns = Turns(rounds, {"one": partial(rust, 1), "two": partial(rust, 2), "apart": apart})
    yield Row("A Rust pair in `batch --jobs 2`", turns["two"], "one job", turns["one"], target)
    yield Row("The same in two processes", turns["apart"] / 2, "one job", turns["one"], Target("rate", None))

    works: dict[str, Callable[[int], float]] = {
        "A Python pair in `batch --jobs 2`": partial(python_guests.seconds_for_a_pair, bench),
        "An experiment with a busy Python evaluator in `run --jobs 2`": experiment,
    }
    for work, seconds in works.items():
        turns = Turns(rounds, {"one": partial(seconds, 1), "two": partial(seconds, 2)})
        yield Row(work, turns["two"], "one job", turns["one"], target)


def peak_memory(bench: Bench, lines: int) -> int:
    """Asks the process before it ends, since `ru_maxrss` would count the Python that started it."""
    pair = json.dumps(rust_guests.pair(bench))[1:]
    command = (str(bench.wasmeval), "batch", "--jobs", "2")
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as batch:
        given, printed = batch.stdin, batch.stdout
        assert given and printed

        def feed() -> None:
            with contextlib.suppress(BrokenPipeError):
                given.writelines(f'{{"id": {number}, {pair}\n' for number in range(lines))
                given.flush()

        feeder = threading.Thread(target=feed)
        feeder.start()
        try:
            for number in range(lines):
                check_result(json.loads(printed.readline() or "{}"), number)
            status = Path(f"/proc/{batch.pid}/status").read_text()
        except BaseException:
            batch.kill()
            raise
        finally:
            feeder.join()
            with contextlib.suppress(BrokenPipeError):
                given.close()
        check(batch.wait() == 0, f"batch exited with {batch.returncode}")
    return int(status.split("VmHWM:")[1].split()[0]) * 1024


def memory(bench: Bench) -> Iterator[Row]:
    few, many = bench.size(10_000, 100), bench.size(1_000_000, 1_000)
    bench.batch([rust_guests.pair(bench)])
    small, large = peak_memory(bench, few), peak_memory(bench, many)
    yield Row(f"Peak memory of `batch`, {many:,} Rust pairs", large, f"{few:,}", small, Target("cost", 1.2), "bytes")
