"""Drives pyeryx: `save FACTORY`, or `solve PROBLEMS [FACTORY]`."""

import json
import sys
import time
from pathlib import Path

import eryx  # type: ignore[import-not-found]

# What HumanEval's solutions and tests import.
IMPORTS = ["collections", "copy", "hashlib", "math", "random", "re", "string", "typing"]


def solve(problems: str, factory: str | None = None) -> None:
    # Making a sandbox once is enough, since each `execute` starts from a fresh interpreter.
    sandbox = eryx.SandboxFactory.load(factory).create_sandbox() if factory else eryx.Sandbox()
    sandbox.execute("import sys; sys.used = True")
    sandbox.execute("import sys; assert not hasattr(sys, 'used')")
    programs = [
        f"{problem['prompt']}{problem['canonical_solution']}\n{problem['test']}\n"
        f"check({problem['entry_point']})\nprint('passed')"
        for problem in json.loads(Path(problems).read_text())
    ]
    started = time.perf_counter()
    passed = sum(sandbox.execute(program).stdout.rstrip().endswith(b"passed") for program in programs)
    print(passed, time.perf_counter() - started)


if __name__ == "__main__":
    if sys.argv[1] == "save":
        eryx.SandboxFactory(imports=IMPORTS).save(sys.argv[2])
    else:
        solve(*sys.argv[2:])
