"""Runs requests through a worker, each once and in order, and replaces the worker if it dies."""

import os
from collections import deque
from collections.abc import Generator, Iterable

from . import _idle
from ._errors import HostError, RequestError
from ._protocol import Label, Reply, encode, refusal, split
from ._worker import Died, Launch, Worker

# Enough that the other jobs have work while one slow request holds up the replies.
AHEAD_PER_JOB = 32
_AHEAD_BYTES = 64 << 20
_DEATHS_BEFORE_ALONE = 2
_MOST_DEATHS = 4


def replies(requests: Iterable[object], launch: Launch) -> Generator[tuple[Label, Reply], None, None]:
    source, backlog = iter(requests), _Backlog(launch)
    failure: Exception | None = None
    more = True
    try:
        while more or backlog:
            if backlog and (answered := backlog.pop(wait=not more or backlog.full)):
                yield answered
                continue
            try:
                request = next(source)
            except StopIteration:
                more = False
            except Exception as error:
                # As with `map`, the results before the iterable's failure come first.
                more, failure = False, error
            else:
                backlog.push(request)
    finally:
        backlog.close()
    if failure:
        raise failure


class _Backlog:
    """The requests that have no reply yet. Evaluations repeat exactly, so any of them may be sent again."""

    def __init__(self, launch: Launch) -> None:
        self._launch = launch
        self._most = AHEAD_PER_JOB * (launch.jobs or os.cpu_count() or 1)
        self._entries: deque[tuple[Label, bytes | RequestError]] = deque()
        self._bytes = 0
        self._sent = 0
        self._deaths = 0
        self._worker: Worker | None = _idle.take(launch)

    def __bool__(self) -> bool:
        return bool(self._entries)

    @property
    def full(self) -> bool:
        return len(self._entries) >= self._most or self._bytes >= _AHEAD_BYTES

    def push(self, request: object) -> None:
        label: Label = {}
        try:
            label, fields = split(request)
            line = encode(fields)
        except RequestError as error:
            self._entries.append((label, error))
        else:
            self._entries.append((label, line))
            self._bytes += len(line)

    def pop(self, wait: bool) -> tuple[Label, Reply] | None:
        label, line = self._entries[0]
        if isinstance(line, RequestError):
            reply = refusal(line)
        elif received := self._receive(wait):
            reply = received
            self._bytes -= len(line)
        else:
            return None
        self._entries.popleft()
        self._sent = max(0, self._sent - 1)
        self._deaths = 0
        return label, reply

    def close(self) -> None:
        # With requests left, its replies would go to the next caller.
        if self._worker and not (self._entries or self._worker.inherited):
            _idle.keep(self._worker)
            self._worker = None
        self._dismiss()

    def _dismiss(self) -> None:
        worker, self._worker = self._worker, None
        if worker:
            worker.close()

    def _receive(self, wait: bool) -> Reply | None:
        while True:
            if not self._worker or self._worker.inherited:
                self._worker, self._sent = Worker(self._launch), 0
            # Sent alone, a request cannot be blamed for a later one that kills workers.
            until = 1 if self._deaths >= _DEATHS_BEFORE_ALONE else len(self._entries)
            while self._sent < until:
                if isinstance(line := self._entries[self._sent][1], bytes):
                    self._worker.send(line)
                self._sent += 1
            try:
                return self._worker.receive(wait)
            except Died as death:
                self._dismiss()
                self._deaths += 1
                if self._deaths == _MOST_DEATHS:
                    label = self._entries[0][0]
                    which = f"request {label['id']!r}" if label else "one request"
                    raise HostError(f"{_MOST_DEATHS} workers died on {which}; the last {death}") from None
