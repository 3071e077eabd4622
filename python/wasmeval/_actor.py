"""The Ray actor: one warm host, with the runtimes and files that it has been sent."""

import json
import pickle
import shutil
import tempfile
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import ray

from . import _binary
from ._errors import HostError
from ._files import Files
from ._protocol import Reply
from ._shipping import KEPT, Packed, Parcel, Place, remember
from ._stream import replies
from ._worker import Launch


@dataclass(frozen=True)
class Setup:
    """The driver's `doctor --json`, and the runtimes that it has exported."""

    facts: dict[str, Any]
    runtimes: dict[str, Any]


class Host:
    def __init__(self) -> None:
        self._ready = False
        self._scratch = tempfile.TemporaryDirectory(prefix="wasmeval-")
        self._values: OrderedDict[str, object] = OrderedDict()
        self._roots: OrderedDict[tuple[str, ...], Path] = OrderedDict()

    def judge(self, setup: Setup, number: int, chunk: list[Packed]) -> tuple[int, list[Reply]]:
        if not self._ready:
            self._set_up(setup)
            self._ready = True
        answers = [reply for _, reply in replies(map(self._unpack, chunk), Launch(jobs=1))]
        for reply in answers:
            if "error" in reply:
                for root in self._roots.values():
                    reply["message"] = reply["message"].replace(str(root), "")
        while len(self._roots) > KEPT:
            shutil.rmtree(self._roots.popitem(last=False)[1])
        return number, answers

    def clean_up(self) -> None:
        self._scratch.cleanup()

    def _set_up(self, setup: Setup) -> None:
        """Installs the runtimes that are missing, and refuses a node that could give other verdicts."""
        wanted, facts = setup.facts, _binary.run("doctor")
        if _versions(facts) != _versions(wanted):
            raise HostError(f"a node has wasmeval {_versions(facts)}, but the driver has {_versions(wanted)}")
        for name, reference in setup.runtimes.items():
            if not facts["runtimes"][name]["installed"]:
                with tempfile.NamedTemporaryFile(dir=self._scratch.name) as file:
                    file.write(ray.get(reference))
                    file.flush()
                    _binary.run("runtime", "install", file.name)
                facts = _binary.run("doctor")
            if facts["runtimes"][name]["sha256"] != wanted["runtimes"][name]["sha256"]:
                raise HostError(f"a node's {name} runtime is not the driver's; delete {facts['cache']['path']} there")

    def _unpack(self, packed: Packed) -> dict[str, object]:
        request = {key: self._value(value) for key, value in packed.values.items()}
        for key, place in packed.places.items():
            request[key] = self._path(place) if isinstance(place, Place) else [self._path(each) for each in place]
        return request

    def _value(self, value: bytes | Parcel) -> object:
        if isinstance(value, bytes):
            return json.loads(value)
        return remember(self._values, value.digest, lambda: json.loads(ray.get(value.reference)))

    def _path(self, place: Place) -> str:
        key = tuple(parcel.digest for parcel in place.parcels)
        if key not in self._roots:
            self._roots[key] = self._write(place.parcels)
        self._roots.move_to_end(key)
        return f"{self._roots[key]}{place.path}"

    def _write(self, parcels: tuple[Parcel, ...]) -> Path:
        root = Path(tempfile.mkdtemp(dir=self._scratch.name))
        for parcel in parcels:
            files: Files = pickle.loads(ray.get(parcel.reference))
            for name, contents in files.items():
                path = root / name.lstrip("/")
                (path if contents is None else path.parent).mkdir(parents=True, exist_ok=True)
                if contents is not None:
                    path.write_bytes(contents)
        return root


def _versions(facts: dict[str, Any]) -> str:
    runtimes = (f"{name} {runtime['version']}" for name, runtime in facts["runtimes"].items())
    return f"{facts['version']} ({', '.join([facts['engine'], *runtimes])})"
