"""Tries each example evaluator of an OpenEvolve checkout on its initial program, in the sandbox only.

Usage: survey_openevolve.py WASMEVAL CHECKOUT FUEL
"""

import json
import subprocess
import sys
from pathlib import Path

wasmeval, checkout, fuel = sys.argv[1:]
examples = Path(checkout, "examples")
evaluators = sorted(examples.rglob("evaluator.py"))
passed = 0
for evaluator in evaluators:
    programs = [path for path in sorted(evaluator.parent.glob("init*")) if path.stem != "init" and path.is_file()]
    name = evaluator.parent.relative_to(examples)
    if not programs:
        print(f"{name}: no initial program")
        continue
    flags = ["--runner", "openevolve", "--candidate", programs[0], "--fuel", fuel, "--memory", "2GiB"]
    result = json.loads(subprocess.run([wasmeval, "eval", "--json", evaluator, *flags], capture_output=True).stdout)
    passed += result["pass"]
    why = " | ".join((result.get("message") or result["feedback"]).splitlines()[:2])
    ending = "pass" if result["pass"] else f"{result.get('blame', 'verdict')} {result['outcome']}"
    print(f"{name}: {ending}, score {result.get('score')}, {result['seconds']:.1f} s. {why[:200]}", flush=True)
print(f"{passed} of {len(evaluators)} pass")
