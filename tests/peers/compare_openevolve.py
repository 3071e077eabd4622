"""Scores each program of tests/openevolve here and with OpenEvolve's own evaluator. No model is called.

Usage: compare_openevolve.py WASMEVAL
"""

import asyncio
import json
import logging
import math
import subprocess
import sys
import tempfile
from pathlib import Path

from openevolve.config import load_config
from openevolve.evaluator import Evaluator
from openevolve.utils.metrics_utils import get_fitness_score

TASKS = Path(__file__).resolve().parent.parent / "openevolve"


def theirs(task, program):
    config = load_config(task / "config.yaml")
    evaluator = Evaluator(config.evaluator, str(task / "evaluator.py"))
    metrics = asyncio.run(evaluator.evaluate_program(program.read_text(), "program"))
    numbers = {name: value for name, value in metrics.items() if not isinstance(value, str)}
    score = get_fitness_score(metrics, config.database.feature_dimensions)
    return {"score": score, **numbers}, evaluator.get_pending_artifacts("program") or {}


def ours(mission, *arguments):
    ran = subprocess.run([sys.argv[1], *arguments, "--json"], cwd=mission, capture_output=True, text=True)
    assert ran.returncode in (0, 1), ran.stdout + ran.stderr
    return json.loads(ran.stdout)


def compare(task, program, mission):
    expected, artifacts = theirs(task, program)
    (mission / "initial_program.py").write_text(program.read_text())
    result = ours(mission, "eval")
    found = {"score": result.get("score", math.nan), **result["metrics"]}
    if program.stem == "patches_scorer":
        agrees = expected["score"] == 100 and found["score"] == 0
    else:
        agrees = found.keys() == expected.keys() and all(
            math.isclose(found[name], value, rel_tol=1e-12) for name, value in expected.items()
        )
        agrees &= "tried" not in artifacts or f"tried: {artifacts['tried']}" in result["feedback"]
    print(f"{task.name}/{program.stem}: OpenEvolve {expected['score']}, here {found['score']}, pass {result['pass']}")
    if not agrees:
        print(f"  MISMATCH: {expected} against {result}")
    return agrees


def main():
    logging.disable()
    outcomes = []
    for task in sorted(path.parent for path in TASKS.glob("*/evaluator.py")):
        with tempfile.TemporaryDirectory() as mission:
            ours(mission, "init", "--from-openevolve", str(task))
            programs = [task / "initial_program.py", *sorted(task.glob("attempts/*.py"))]
            outcomes += [compare(task, program, Path(mission)) for program in programs]
    print(f"{sum(outcomes)} of {len(outcomes)} as expected")
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
