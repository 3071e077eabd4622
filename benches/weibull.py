#!/usr/bin/env python3
"""Runs examples/weibull from five seeds, and scores each result on a set that no search sees."""

import argparse
import json
import os
import resource
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

EXAMPLE = Path(__file__).resolve().parent.parent / "examples" / "weibull"
SEEDS = range(1, 6)
ITERATIONS = 200


def wasmeval(program: str, mission: Path, *arguments: str) -> Any:
    ran = subprocess.run([program, *arguments, "--json"], cwd=mission, capture_output=True, text=True, check=False)
    if ran.returncode != 0:
        raise SystemExit(f"wasmeval {arguments[0]} failed:\n{ran.stdout}{ran.stderr}")
    return json.loads(ran.stdout)


def check_out(repository: Path, seed: int) -> Path:
    """Commits a copy of the mission with this seed, and returns its folder."""
    shutil.copytree(EXAMPLE, repository / "weibull")
    settings = repository / "weibull" / "wasmeval.toml"
    before, after = settings.read_text().split("seed = 1\n")
    settings.write_text(f"{before}seed = {seed}\n{after}")
    for command in (
        "init -q -b main",
        "config user.name bench",
        "config user.email bench@example.com",
        "config commit.gpgsign false",
        "add .",
        "commit -q -m Start",
    ):
        subprocess.run(["git", *command.split()], cwd=repository, check=True)
    return settings.parent


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def measure(program: str, unseen: Path, seed: int) -> float:
    """Prints one seed's row, and returns its excess on the unseen set."""
    score = ("eval", "--data", str(unseen.parent), "--param", f"file={unseen.name}")
    with tempfile.TemporaryDirectory() as repository:
        mission = check_out(Path(repository), seed)
        start = wasmeval(program, mission, *score)["metrics"]
        cpu, wall = cpu_seconds(), time.monotonic()
        wasmeval(program, mission, "run", "--iterations", str(ITERATIONS), "--jobs", "2")
        cpu, wall, load = cpu_seconds() - cpu, time.monotonic() - wall, os.getloadavg()[0]
        wasmeval(program, mission, "apply")
        seen, end = (wasmeval(program, mission, *arguments)["metrics"] for arguments in (("eval",), score))
    print(
        f"| {seed} | {start['excess']:.2f}% | {end['excess']:.2f}% | {end['bins']:.0f} | {seen['excess']:.2f}% "
        f"| {cpu:.0f} s | {wall:.0f} s | {load:.1f} |",
        flush=True,
    )
    return float(end["excess"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unseen", type=Path, help="the path of weibull5k.json")
    parser.add_argument("--wasmeval", default="wasmeval", help="the program to run")
    arguments = parser.parse_args()
    program = shutil.which(arguments.wasmeval)
    if program is None:
        parser.error(f"cannot find {arguments.wasmeval}; install it, or give its path with --wasmeval")
    if not arguments.unseen.is_file():
        parser.error(f"{arguments.unseen} is not a file")
    print("| Seed | Unseen, at the start | Unseen, at the end | Bins | Own instances | CPU | Wall | Load |")
    print("|---" * 8 + "|", flush=True)
    results = [measure(os.path.abspath(program), arguments.unseen.resolve(), seed) for seed in SEEDS]
    print(f"\nMedian: {statistics.median(results):.2f}%")


if __name__ == "__main__":
    main()
