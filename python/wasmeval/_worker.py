"""One `wasmeval batch` process, spoken to without threads and without ever blocking on a full pipe."""

import contextlib
import json
import os
import select
import subprocess
import sys
import weakref
from collections import deque
from dataclasses import dataclass, field

from . import _binary
from ._errors import HostError
from ._protocol import Reply

_READ_BYTES = 1 << 16
_STDERR_KEPT = 4096
_USAGE, _FAULT = 2, 3


@dataclass(frozen=True)
class Launch:
    """All that a worker inherits. One is reused only where a new one would be the same."""

    jobs: int | None
    folder: str = field(default_factory=os.getcwd)
    environment: dict[bytes, bytes] = field(default_factory=lambda: dict(os.environb), repr=False)


class Died(Exception):
    """The worker ended for a reason that another one may not meet."""


class Worker:
    def __init__(self, launch: Launch) -> None:
        jobs = ["--jobs", str(launch.jobs)] if launch.jobs else []
        try:
            self._process = subprocess.Popen(
                [_binary.locate(), "batch", *jobs],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                bufsize=0,
                cwd=launch.folder,
                env=launch.environment,
                start_new_session=True,  # Ctrl-C is for the caller to handle.
            )
        except OSError as error:
            raise HostError(f"cannot start wasmeval: {error}") from error
        self._pipes = [pipe for pipe in (self._process.stdin, self._process.stdout, self._process.stderr) if pipe]
        self._stdin, self._stdout, self._stderr = (pipe.fileno() for pipe in self._pipes)
        os.set_blocking(self._stdin, False)
        self._readable = {self._stdout, self._stderr}
        self._unsent = bytearray()
        self._partial = bytearray()
        self._lines: deque[bytearray] = deque()
        self._said = b""
        self._owner = os.getpid()
        self.launch = launch
        _all.add(self)

    @property
    def inherited(self) -> bool:
        return self._owner != os.getpid()

    def send(self, line: bytes) -> None:
        self._unsent += line + b"\n"

    def receive(self, wait: bool) -> Reply | None:
        """The next reply, or None if there is none yet and `wait` is false."""
        while not self._lines:
            if not self._readable:
                raise self._end()
            if not self._exchange(wait):
                return None
        line = self._lines.popleft()
        try:
            reply = json.loads(line)
        except ValueError:
            reply = None
        if not isinstance(reply, dict) or not ("pass" in reply or "error" in reply):
            raise HostError(f"wasmeval wrote something that is no result: {bytes(line[:200])!r}")
        if reply.get("error") == "cancelled":
            raise Died("was interrupted")
        return reply

    def close(self) -> None:
        """Ends the process. After a fork, it only lets go of the parent's."""
        if self.inherited:
            self._process.returncode = 0  # So that Popen neither waits for it nor warns.
        else:
            self._process.kill()
            self._process.wait()
        for pipe in self._pipes:
            pipe.close()

    def _exchange(self, wait: bool) -> bool:
        """Moves bytes through whichever pipes are ready, and tells whether any was."""
        poll = select.poll()
        for pipe in self._readable:
            poll.register(pipe, select.POLLIN)
        if self._unsent:
            poll.register(self._stdin, select.POLLOUT)
        ready = poll.poll(None if wait else 0)
        for pipe, _ in ready:
            if pipe == self._stdin:
                self._write()
            else:
                self._read(pipe)
        return bool(ready)

    def _write(self) -> None:
        try:
            written = os.write(self._stdin, self._unsent)
        except BlockingIOError:
            return
        except BrokenPipeError:
            written = len(self._unsent)  # The end of its output will tell why.
        del self._unsent[:written]

    def _read(self, pipe: int) -> None:
        data = os.read(pipe, _READ_BYTES)
        if not data:
            self._readable.remove(pipe)
        elif pipe == self._stderr:
            self._said = (self._said + data)[-_STDERR_KEPT:]
            # A runtime's first build takes a while, and says so here. The caller may have no stderr.
            with contextlib.suppress(AttributeError, OSError, ValueError):
                sys.stderr.write(data.decode(errors="replace"))
        else:
            self._partial += data
            if b"\n" in data:
                *lines, self._partial = self._partial.split(b"\n")
                self._lines.extend(lines)

    def _end(self) -> Exception:
        code, said = self._process.wait(), self._said.decode(errors="replace").strip()
        how = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
        how += f": {said}" if said else ""
        return HostError(f"wasmeval {how}") if code in (_USAGE, _FAULT) else Died(how)


_all: weakref.WeakSet[Worker] = weakref.WeakSet()


def _let_go() -> None:
    # A child that held these pipes open would keep the workers alive after their parent.
    for worker in list(_all):
        worker.close()
    _all.clear()


os.register_at_fork(after_in_child=_let_go)
