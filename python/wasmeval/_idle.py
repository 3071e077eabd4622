"""Keeps workers warm between calls. A call has its worker to itself, so threads share nothing else."""

import atexit
import contextlib
import os

from ._worker import Launch, Worker

# No lock: a list's steps are atomic, and a lock could be held across a fork, or by the thread that is
# collecting an abandoned stream.
_workers: list[Worker] = []
_MOST = max(4, os.cpu_count() or 1)


def take(launch: Launch) -> Worker | None:
    for worker in reversed(_workers.copy()):
        if worker.launch == launch:
            with contextlib.suppress(ValueError):  # Another thread was first.
                _workers.remove(worker)
                return worker
    return None


def keep(worker: Worker) -> None:
    _workers.append(worker)
    _trim(_MOST)


def _trim(most: int) -> None:
    with contextlib.suppress(IndexError):
        while len(_workers) > most:
            _workers.pop(0).close()


atexit.register(_trim, 0)
os.register_at_fork(after_in_child=_workers.clear)
