"""pyeryx, as the better of its stock runtime and a saved factory that has imported what the problems need."""

from pathlib import Path

from .bench import Bench
from .timing import Ran, Turns, check

MODES = ("stock", "factory")


def factory(bench: Bench) -> Path:
    bench.require("pyeryx")
    file = bench.home / f"pyeryx-{bench.installed['pyeryx']}.factory"
    if not file.exists():
        unfinished = bench.scratch / file.name
        bench.drive("pyeryx", "save", unfinished)
        unfinished.rename(file)
    return file


def solve(bench: Bench, mode: str, problems: Path, count: int) -> Ran:
    """Runs each problem's own solution. The process prints how many passed, and their seconds without start-up."""
    ran = bench.drive("pyeryx", "solve", problems, *([factory(bench)] if mode == "factory" else []))
    passed = int(ran.stdout.split()[0])
    check(passed == count, f"pyeryx passed {passed} of {count}")
    return ran


def best(turns: Turns) -> float:
    return min(turns[mode] for mode in MODES)
