"""Sets up the tests: Ray's environment, and a binary that records its workers so that they can be killed."""

import os
import shlex
import signal
import sysconfig
from pathlib import Path

import pytest

# Ray reads these on import. Without the first, it finds its address by a route to a public one.
os.environ.update(RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0", RAY_USAGE_STATS_ENABLED="0")

BINARY = Path(sysconfig.get_path("scripts"), "wasmeval")


class Workers:
    def __init__(self, folder: Path) -> None:
        self._script, self._log = folder / "wasmeval", folder / "pids"
        self._log.touch()
        self.run(f'exec {shlex.quote(str(BINARY))} "$@"')

    def run(self, shell: str) -> None:
        self._script.write_text(f"#!/bin/sh\necho $$ >>{shlex.quote(str(self._log))}\n{shell}\n")
        self._script.chmod(0o755)

    @property
    def pids(self) -> list[int]:
        return [int(line) for line in self._log.read_text().split()]

    def kill_latest(self) -> None:
        os.kill(self.pids[-1], signal.SIGKILL)


@pytest.fixture
def workers(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Workers:
    monkeypatch.setenv("WASMEVAL_BINARY", str(tmp_path / "wasmeval"))
    return Workers(tmp_path)
