"""Threads, executors and alarms, as evaluators use them to limit a call.

There is one thread. Another's work runs when something waits for it. Time is the virtual clock's, and
is looked at when a call to the candidate ends, so a late result is thrown away and not interrupted.
"""

import concurrent.futures
import functools
import math
import signal
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

from . import caught, obstacles

SIGALRM = 14
MAX_WAITS = 3

real_sleep = time.sleep


class Overdue(BaseException):
    """Abandons work for which nobody waits any more."""


class Task:
    def __init__(self, work: Callable[[], object]) -> None:
        self.work = work
        self.was_abandoned = False
        self.waits = 0
        pending.append(self)

    def run(self, timeout: float | None = None) -> None:
        if self not in pending:
            return
        pending.remove(self)
        deadlines.append(math.inf if timeout is None else time.monotonic() + timeout)
        try:
            self.work()
        except Overdue:
            self.was_abandoned = True
            late.append(f"A call took longer than the evaluator's limit of {timeout:.3g} s")
        except (Exception, SystemExit) as error:
            caught.add(error)
        finally:
            deadlines.pop()

    def wait(self, timeout: float | None) -> None:
        self.run(timeout)
        self.waits += self.was_abandoned
        if self.waits > MAX_WAITS:
            obstacles.refuse("Work that is late cannot be resumed. Wait for it once, with the whole timeout")


pending: list[Task] = []
# Of the tasks that are running, one inside the other.
deadlines: list[float] = []
alarms: dict[object, tuple[float, Callable[[], object]]] = {}
handlers: dict[int, Any] = {}
late: list[str] = []


def check(is_spent: bool = False) -> None:
    """Lets time take effect. A candidate whose fuel `is_spent` would have outlasted the nearest limit."""
    now = time.monotonic()
    deadline = deadlines[-1] if deadlines else math.inf
    for key, (due, ring) in sorted(alarms.items(), key=lambda alarm: alarm[1][0]):
        if due <= deadline and (is_spent or due <= now) and key in alarms:
            del alarms[key]
            late.append("A call outlasted the evaluator's alarm")
            ring()
    if deadline < now or (is_spent and deadline < math.inf):
        raise Overdue


class Waiter:
    """The lock on which a condition waits, and so an event, a queue and a future."""

    def __init__(self) -> None:
        self.is_held = False

    def acquire(self, blocking: bool = True, timeout: float = -1) -> bool:
        end = math.inf if timeout < 0 else time.monotonic() + timeout
        while blocking and self.is_held and pending and time.monotonic() < end:
            pending[0].run(None if timeout < 0 else end - time.monotonic())
        if not self.is_held:
            self.is_held = True
            return True
        if blocking and timeout < 0:
            obstacles.refuse("This would wait for ever, since threads run one after another. Give it a timeout")
        if blocking:
            real_sleep(max(end - time.monotonic(), 0))
        return False

    def release(self) -> None:
        self.is_held = False


class Thread(threading.Thread):
    _task: Task | None = None

    def start(self) -> None:
        if self._task is not None:
            raise RuntimeError("threads can only be started once")
        self._task = Task(self.run)

    def join(self, timeout: float | None = None) -> None:
        if self._task is None:
            raise RuntimeError("cannot join thread before it is started")
        self._task.wait(timeout)
        if timeout is None:
            self._task.was_abandoned = False

    def is_alive(self) -> bool:
        if self._task is not None:
            self._task.run()
        return self._task is not None and self._task.was_abandoned


class Timer(threading.Timer):
    def start(self) -> None:
        alarms[self] = time.monotonic() + self.interval, functools.partial(self.function, *self.args, **self.kwargs)

    def cancel(self) -> None:
        alarms.pop(self, None)

    def join(self, timeout: float | None = None) -> None:
        if self in alarms:
            sleep(min(max(alarms[self][0] - time.monotonic(), 0), math.inf if timeout is None else timeout))

    def is_alive(self) -> bool:
        return self in alarms


class Future(concurrent.futures.Future[Any]):
    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__()
        self.task = Task(functools.partial(self.settle, work))

    def settle(self, work: Callable[[], object]) -> None:
        if self.set_running_or_notify_cancel():
            try:
                self.set_result(work())
            except (Exception, SystemExit) as error:
                caught.add(error)
                self.set_exception(error)

    def result(self, timeout: float | None = None) -> Any:
        self.task.wait(timeout)
        return super().result(0)

    def exception(self, timeout: float | None = None) -> BaseException | None:
        self.task.wait(timeout)
        return super().exception(0)

    def done(self) -> bool:
        self.task.run()
        return super().done()


class Executor(concurrent.futures.Executor):
    def __init__(
        self, max_workers: int | None = None, *_: object, initializer: Any = None, initargs: Any = (), **__: object
    ) -> None:
        self.futures: list[Future] = []
        if initializer is not None:
            initializer(*initargs)

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future:
        self.futures.append(Future(functools.partial(fn, *args, **kwargs)))
        return self.futures[-1]

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        for future in self.futures:
            if cancel_futures:
                future.cancel()
            if wait:
                future.task.run()
        self.futures.clear()


def sleep(seconds: float) -> None:
    while pending and not deadlines:
        pending[0].run()
    real_sleep(seconds)
    check()


def set_handler(number: int, handler: Any) -> Any:
    earlier, handlers[number] = get_handler(number), handler
    return earlier


def get_handler(number: int) -> Any:
    return handlers.get(number, signal.SIG_DFL)


def ring_alarm() -> None:
    if callable(handler := get_handler(SIGALRM)):
        handler(SIGALRM, sys._getframe())
    elif handler != signal.SIG_IGN:
        raise SystemExit("the alarm rang, and has no handler")


def set_timer(which: int, seconds: float, interval: float = 0.0) -> tuple[float, float]:
    if which or interval:
        obstacles.refuse("Only a timer that rings once works here. Use ITIMER_REAL, and no interval")
    now = time.monotonic()
    due, _ = alarms.pop(SIGALRM, (now, None))
    if seconds:
        alarms[SIGALRM] = now + seconds, ring_alarm
    return max(due - now, 0.0), 0.0


def install() -> None:
    vars(threading).update(Thread=Thread, Timer=Timer, _allocate_lock=Waiter)
    vars(concurrent.futures).update(ThreadPoolExecutor=Executor, ProcessPoolExecutor=Executor)
    vars(time).update(sleep=sleep)
    vars(signal).update(
        SIGALRM=SIGALRM,
        ITIMER_REAL=0,
        signal=set_handler,
        getsignal=get_handler,
        setitimer=set_timer,
        alarm=lambda seconds: math.ceil(set_timer(0, seconds)[0]),
    )
