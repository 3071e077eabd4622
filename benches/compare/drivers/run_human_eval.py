"""Drives human-eval: `check PROBLEMS COUNT`, or `score PROBLEMS SAMPLES`."""

import json
import sys
import time
from pathlib import Path


def check(file: str, count: str) -> None:
    """Prints how many of the first problems pass with their own solutions, and their seconds."""
    from human_eval.execution import check_correctness  # type: ignore[import-not-found]

    problems = json.loads(Path(file).read_text())[: int(count)]
    started = time.perf_counter()
    passed = sum(check_correctness(problem, problem["canonical_solution"], 3.0)["passed"] for problem in problems)
    print(passed, time.perf_counter() - started)


def score(problems: str, samples: str) -> None:
    # Only here, because it brings numpy, which makes each fork slower.
    from human_eval.evaluation import evaluate_functional_correctness  # type: ignore[import-not-found]

    evaluate_functional_correctness(samples, k=[1], n_workers=1, problem_file=problems)


if __name__ == "__main__":
    {"check": check, "score": score}[sys.argv[1]](sys.argv[2], sys.argv[3])
