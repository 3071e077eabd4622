"""Runs batches on a Ray cluster. It needs the extra `wasmeval[ray]`."""

import itertools
import tempfile
from collections import OrderedDict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, overload

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util import ActorPool

from . import _binary
from ._actor import Host, Setup
from ._errors import HostError, RequestError
from ._protocol import Label, Reply, conclude, refusal, split
from ._shipping import Packed, Packer, Parcel
from ._types import Request, Result

__all__ = ["Pool"]

_CHUNK = 8
_CHUNKS_AHEAD_PER_ACTOR = 4
_CLEAN_UP_SECONDS = 5
# An actor reserves no CPU, so there is always room to restart it when its node is lost. Until Ray has
# noticed the loss, each try to reach it uses up a retry.
_OPTIONS = {"scheduling_strategy": "SPREAD", "max_restarts": -1, "max_task_retries": 30}

_Chunk = list[tuple[Label, Packed | RequestError]]


class Pool:
    """Warm hosts on the cluster that `ray.init` has joined, one to an actor. Use it in a `with` statement.

    There are `actors` of them, by default one for each CPU. `runtimes` are sent to the nodes that lack them.
    `options` are Ray's options for each actor.
    """

    def __init__(
        self,
        actors: int | None = None,
        *,
        runtimes: Sequence[str] = ("python",),
        options: Mapping[str, Any] | None = None,
    ) -> None:
        if actors is not None and actors < 1:
            raise ValueError(f"actors must be at least 1, not {actors}")
        if not ray.is_initialized():
            raise HostError("Ray is not running; call ray.init() first")
        exported = {name: ray.put(_export(name)) for name in runtimes}
        self._setup = Setup(_binary.run("doctor"), exported)
        self._parcels: OrderedDict[str, Parcel] = OrderedDict()
        resources: dict[str, float] = ray.cluster_resources()
        host: Any = ray.remote(Host).options(**{**_OPTIONS, **(options or {})})
        self._actors = [host.remote() for _ in range(actors or max(1, int(resources.get("CPU", 1))))]

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Ends the actors."""
        actors, self._actors = self._actors, []
        if actors and ray.is_initialized():
            cleaning = [actor.clean_up.remote() for actor in actors]
            ray.wait(cleaning, num_returns=len(cleaning), timeout=_CLEAN_UP_SECONDS)
            for actor in actors:
                ray.kill(actor)

    @overload
    def evaluate_many(
        self, requests: Iterable[Request], *, return_errors: Literal[False] = False
    ) -> Generator[Result, None, None]: ...
    @overload
    def evaluate_many(
        self, requests: Iterable[Request], *, return_errors: bool
    ) -> Generator[Result | RequestError, None, None]: ...
    def evaluate_many(
        self, requests: Iterable[Request], *, return_errors: bool = False
    ) -> Generator[Result | RequestError, None, None]:
        """As `wasmeval.evaluate_many`. Paths are read on this machine."""
        if not self._actors:
            raise ValueError("the pool is closed")
        # The requests of a list were all made before the call, so one look at each file serves them all.
        packer = Packer(self._parcels, watches=not isinstance(requests, list | tuple))
        failures: list[Exception] = []
        entries = (_pack(packer, request) for request in _until_failure(requests, failures))
        chunks = iter(lambda: list(itertools.islice(entries, _CHUNK)), [])
        for chunk, answers in self._in_order(chunks):
            for label, packed in chunk:
                reply = refusal(packed) if isinstance(packed, RequestError) else answers.pop(0)
                yield conclude(label, reply, return_errors)
        if failures:
            raise failures[0]

    def _in_order(self, chunks: Iterator[_Chunk]) -> Iterator[tuple[_Chunk, list[Reply]]]:
        """Ray picks the actor and retries. This only bounds the reading ahead and restores the order."""
        pool: Any = ActorPool(self._actors)
        most = _CHUNKS_AHEAD_PER_ACTOR * len(self._actors)
        numbered = enumerate(chunks)
        sent: dict[int, _Chunk] = {}
        done: dict[int, list[Reply]] = {}
        for turn in itertools.count():
            while turn not in done:
                while pool.has_free() and len(sent) < most and (item := next(numbered, None)):
                    number, sent[number] = item
                    pool.submit(self._submit, item)
                if not sent:
                    return
                try:
                    number, done[number] = pool.get_next_unordered()
                except RayError as error:
                    cause = error.cause if isinstance(error, RayTaskError) else error
                    raise HostError(f"on the cluster: {cause}") from error
            yield sent.pop(turn), done.pop(turn)

    def _submit(self, actor: Any, item: tuple[int, _Chunk]) -> Any:
        number, chunk = item
        return actor.judge.remote(self._setup, number, [packed for _, packed in chunk if isinstance(packed, Packed)])


def _until_failure(requests: Iterable[Request], failures: list[Exception]) -> Iterator[Request]:
    """Holds back the iterable's failure, so that the results before it come first."""
    try:
        yield from requests
    except Exception as error:
        failures.append(error)


def _pack(packer: Packer, request: object) -> tuple[Label, Packed | RequestError]:
    label: Label = {}
    try:
        label, fields = split(request)
        return label, packer.pack(fields)
    except RequestError as error:
        return label, error


def _export(runtime: str) -> bytes:
    with tempfile.TemporaryDirectory(prefix="wasmeval-") as folder:
        file = Path(folder, "runtime.tar.zst")
        _binary.run("runtime", "export", str(file), runtime)
        return file.read_bytes()
