"""HumanEval's own solutions, scored by wasmeval, pyeryx and human-eval."""

import gzip
import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

from . import eryx, python_guests
from .bench import Bench
from .table import Gap, Row, Target, beside
from .timing import Failed, Missing, Ran, Turns, check, run


def read_problems(bench: Bench) -> list[Any]:
    file = bench.problems_file or next(bench.home.glob("venv/lib/*/site-packages/human_eval/data/*.jsonl.gz"), None)
    if file is None:
        raise Missing("human-eval is not installed; give the problems with --humaneval")
    try:
        with gzip.open(file, "rt") if file.suffix == ".gz" else file.open() as lines:
            problems = [json.loads(line) for line in lines if line.strip()]
    except (OSError, EOFError, ValueError) as error:
        raise Failed(f"cannot read {file}: {error}") from None
    solved = all(
        isinstance(problem, dict) and {"task_id", "canonical_solution"} <= set(problem) for problem in problems
    )
    check(bool(problems) and solved, f"{file} does not hold HumanEval's problems")
    return problems[:4] if bench.quick else problems


def cpu_time(bench: Bench) -> Iterator[Row | Gap]:
    problems = read_problems(bench)
    samples = [{"task_id": problem["task_id"], "completion": problem["canonical_solution"]} for problem in problems]
    folder = bench.folder(
        {
            "problems.json": json.dumps(problems),
            "problems.jsonl": "".join(f"{json.dumps(problem)}\n" for problem in problems),
            "samples.jsonl": "".join(f"{json.dumps(sample)}\n" for sample in samples),
        }
    )

    def scored(scorer: Callable[[Path, Path], Ran]) -> float:
        ran = scorer(folder / "problems.jsonl", folder / "samples.jsonl")
        results = folder / "samples.jsonl_results.jsonl"
        passed = sum(json.loads(line)["passed"] is True for line in results.read_text().splitlines())
        results.unlink()
        check(passed == len(problems), f"{passed} of {len(problems)} solutions passed")
        return ran.cpu

    def in_eryx(mode: str) -> float:
        return eryx.solve(bench, mode, folder / "problems.json", len(problems)).cpu

    python_guests.warm_up(bench)
    turns = Turns(
        bench.size(3, 1),
        {
            "ours": lambda: scored(partial(run, bench.wasmeval, "batch", "--jobs", "1", "--humaneval")),
            **{mode: partial(in_eryx, mode) for mode in eryx.MODES},
            "human-eval": lambda: scored(partial(bench.drive, "human-eval", "score")),
        },
    )
    work = f"HumanEval, {len(problems)} solutions, CPU time of the whole process"
    yield beside(work, turns["ours"], "pyeryx", lambda: eryx.best(turns), Target("cost", 1))
    yield beside(work, turns["ours"], "human-eval", lambda: turns["human-eval"], Target("cost", 1 / 3))
