"""Runs the build's tools, apart from the user's settings and several at a time."""

import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

from failure import BuildError
from workspace import Workspace

Command = Sequence[str | Path]
Task = Callable[[], None]

# What the running Python may need to start again. Others, such as CPATH, would change the output.
INHERITED_VARIABLES = ("PATH", "LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "PYTHONHOME")


def report(progress: str) -> None:
    print(progress, flush=True)


def run(command: Command, *, purpose: str, next_step: str, folder: Path, environment: Mapping[str, str]) -> None:
    try:
        result = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            check=False,
        )
    except OSError as error:
        raise BuildError(
            f"cannot start {command[0]}: {error.strerror}", "Use a work folder on a disk that lets programs run"
        ) from error
    if result.returncode < 0:
        raise BuildError(
            f"{purpose} was ended by signal {-result.returncode}",
            "If memory ran out, free some and try again",
            result.stdout.decode(errors="replace"),
        )
    if result.returncode > 0:
        raise BuildError(f"{purpose} failed", next_step, result.stdout.decode(errors="replace"))


def run_tool(workspace: Workspace, purpose: str, command: Command) -> None:
    environment = {name: os.environ[name] for name in INHERITED_VARIABLES if name in os.environ} | {
        "PYTHONHASHSEED": "0",
        "PYTHONPATH": workspace.relative(workspace.tools),
        "PYTHONUTF8": "1",
        "TMPDIR": str(workspace.root),
        "ZIG_GLOBAL_CACHE_DIR": str(workspace.root / "zig-cache"),
        "ZIG_LOCAL_CACHE_DIR": str(workspace.root / "zig-cache"),
    }
    next_step = "If the disk is not full, report this as a bug in wasmeval, with the lines below"
    run(command, purpose=purpose, next_step=next_step, folder=workspace.source, environment=environment)


def run_python(workspace: Workspace, purpose: str, arguments: Command) -> None:
    # -S hides the user's packages, which may include another numpy or Cython.
    run_tool(workspace, purpose, [sys.executable, "-S", *arguments])


def run_all(step: str, tasks: Sequence[Task], jobs: int) -> None:
    """Starts the tasks in order, and starts no more once one has failed."""
    report(f"{step}, 0 of {len(tasks)}")
    pool = ThreadPoolExecutor(jobs)
    try:
        for count, finished in enumerate(as_completed([pool.submit(task) for task in tasks]), start=1):
            finished.result()
            report(f"{step}, {count} of {len(tasks)}")
    finally:
        pool.shutdown(cancel_futures=True)
