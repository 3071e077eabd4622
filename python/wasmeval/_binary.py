"""Finds the wasmeval binary that belongs to this package, and runs its short commands."""

import functools
import json
import os
import subprocess
from importlib import metadata
from pathlib import Path
from typing import Any

from ._errors import HostError


def locate() -> str:
    return os.environ.get("WASMEVAL_BINARY") or _installed()


@functools.cache
def _installed() -> str:
    # PATH is not searched: a virtual environment need not be active, and another version may come first.
    try:
        recorded = [Path(file.locate()) for file in metadata.files("wasmeval") or [] if file.name == "wasmeval"]
    except metadata.PackageNotFoundError:
        recorded = []
    beside = Path(__file__).parent.parent / "bin" / "wasmeval"  # Where `pip install --target` puts it.
    for path in [beside, *recorded]:
        if path.is_file():
            return str(path.resolve())
    raise HostError("the wasmeval binary is missing; install the wheel again, or name one in WASMEVAL_BINARY")


def run(*arguments: str) -> Any:
    """The JSON that a command prints."""
    try:
        done = subprocess.run([locate(), "--json", *arguments], stdin=subprocess.DEVNULL, capture_output=True)
    except OSError as error:
        raise HostError(f"cannot start wasmeval: {error}") from error
    if done.returncode != 0:
        raise HostError(f"`wasmeval {' '.join(arguments)}` failed: {done.stderr.decode(errors='replace').strip()}")
    return json.loads(done.stdout)
