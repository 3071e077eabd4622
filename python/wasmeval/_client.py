"""`evaluate` and `evaluate_many`."""

from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from typing import Any, Literal, overload

from ._errors import RequestError
from ._protocol import conclude
from ._stream import replies
from ._types import Candidate, Evaluator, Guest, Location, Request, Result, Runner
from ._worker import Launch


def evaluate(
    evaluator: Evaluator,
    candidate: Candidate | None = None,
    *,
    runner: Runner | None = None,
    data: Guest | None = None,
    params: Mapping[str, Any] | None = None,
    package: Sequence[Location] | None = None,
    seed: int | None = None,
    metric: str | None = None,
    fuel: int | str | None = None,
    memory: int | str | None = None,
    timeout: float | str | None = None,
    compile_timeout: float | str | None = None,
) -> Result:
    """Judges one candidate. A string is a path; source code is `{"source": text}`.

    Raises RequestError or HostError if nothing could be judged.
    """
    request = Request(
        evaluator=evaluator,
        candidate=candidate,
        runner=runner,
        data=data,
        params=params,
        package=package,
        seed=seed,
        metric=metric,
        fuel=fuel,
        memory=memory,
        timeout=timeout,
        compile_timeout=compile_timeout,
    )
    [result] = evaluate_many([request], jobs=1)
    return result


@overload
def evaluate_many(
    requests: Iterable[Request], *, jobs: int | None = None, return_errors: Literal[False] = False
) -> Generator[Result, None, None]: ...
@overload
def evaluate_many(
    requests: Iterable[Request], *, jobs: int | None = None, return_errors: bool
) -> Generator[Result | RequestError, None, None]: ...
def evaluate_many(
    requests: Iterable[Request], *, jobs: int | None = None, return_errors: bool = False
) -> Generator[Result | RequestError, None, None]:
    """Yields one result for each request, in order, running `jobs` at once (by default, one for each core).

    `requests` is read a bounded way ahead, and may be endless. A bad request raises RequestError in its turn,
    or with `return_errors` yields it and goes on. HostError is always raised.
    """
    if jobs is not None and jobs < 1:
        raise ValueError(f"jobs must be at least 1, not {jobs}")
    return _results(requests, Launch(jobs), return_errors)


def _results(
    requests: Iterable[Request], launch: Launch, return_errors: bool
) -> Generator[Result | RequestError, None, None]:
    with closing(replies(requests, launch)) as stream:
        for label, reply in stream:
            yield conclude(label, reply, return_errors)
