"""Times processes, and lets contenders take turns."""

import os
import statistics
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path


class Failed(Exception):
    """A contender failed, or gave a wrong result."""


class Missing(Exception):
    """A contender is not on this machine."""


def check(holds: bool, otherwise: str) -> None:
    if not holds:
        raise Failed(otherwise)


@dataclass(frozen=True)
class Ran:
    stdout: str
    wall: float
    cpu: float
    """Seconds, with those of the children that it waited for."""


def run(*command: str | Path, cwd: Path | None = None, stdin: str = "") -> Ran:
    """Runs a command that must succeed. Its streams are files, so that nothing here competes with it for a core."""
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as errors:
        given.write(stdin.encode())
        given.seek(0)
        started = time.perf_counter()
        try:
            process = subprocess.Popen(command, cwd=cwd, stdin=given, stdout=out, stderr=errors)
        except FileNotFoundError:
            raise Missing(f"{command[0]} is not installed") from None
        _, status, usage = os.wait4(process.pid, 0)
        wall = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        errors.seek(0)
        stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, errors))
    check(
        process.returncode == 0,
        f"{Path(command[0]).name} exited with {process.returncode}: {(stderr or stdout)[-500:]}",
    )
    return Ran(stdout, wall, usage.ru_utime + usage.ru_stime)


def marginal(seconds: Callable[[int], float], count: int) -> float:
    """What one more unit of work takes, without the start-up."""
    one = seconds(1)
    return (seconds(count + 1) - one) / count


class Turns:
    """Contenders take turns, so that a busy moment of the machine slows all of them. Each is given its median.

    A contender's failure is raised when its figure is asked for, so it costs only the rows that need it.
    """

    def __init__(self, rounds: int, contenders: Mapping[str, Callable[[], float]]) -> None:
        self.samples: dict[str, list[float]] = {name: [] for name in contenders}
        self.errors: dict[str, Failed | Missing] = {}
        for _ in range(rounds):
            for name, contender in contenders.items():
                if name not in self.errors:
                    try:
                        self.samples[name].append(contender())
                    except (Failed, Missing) as error:
                        self.errors[name] = error

    def __getitem__(self, name: str) -> float:
        if name in self.errors:
            raise self.errors[name]
        return statistics.median(self.samples[name])
