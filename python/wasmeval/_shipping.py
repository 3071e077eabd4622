"""Packs requests for other machines. Files and large values go into Ray's object store once, by their hash."""

import hashlib
import os
import pickle
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import ray

from . import _files
from ._protocol import encode

KEPT = 1024
_INLINE_BYTES = 4096

Key = TypeVar("Key")
Value = TypeVar("Value")


@dataclass(frozen=True)
class Parcel:
    digest: str
    reference: Any


@dataclass(frozen=True)
class Place:
    """A path on the driver, and the parcels of files that must stand around it."""

    path: str
    parcels: tuple[Parcel, ...]


@dataclass
class Packed:
    """A request's fields: JSON, JSON in a parcel, or paths."""

    values: dict[str, bytes | Parcel] = field(default_factory=dict)
    places: dict[str, Place | list[Place]] = field(default_factory=dict)


def remember(recent: OrderedDict[Key, Value], key: Key, make: Callable[[], Value]) -> Value:
    """A cache of bounded size, since a stream may be endless."""
    value = recent.pop(key) if key in recent else make()
    recent[key] = value
    if len(recent) > KEPT:
        recent.popitem(last=False)
    return value


class Packer:
    """Serves one stream. It reads each file once while that stays the same."""

    def __init__(self, parcels: OrderedDict[str, Parcel], watches: bool) -> None:
        self._watches = watches
        self._parcels = parcels
        self._read: OrderedDict[tuple[Path, bool], tuple[Parcel, _files.Watch]] = OrderedDict()

    def pack(self, fields: dict[str, Any]) -> Packed:
        packed = Packed()
        paths = {key: found for key, value in fields.items() if (found := _files.named(key, value, os.curdir))}
        parcels = {key: [self._files(path, key == "evaluator") for path in found] for key, found in paths.items()}
        # These keep their places relative to each other, by which the host tells whose a file is.
        code = (*parcels.get("evaluator", ()), *parcels.get("candidate", ()))
        for key, value in fields.items():
            if key in paths:
                places = [
                    Place(str(path), code if key in ("evaluator", "candidate") else (parcel,))
                    for path, parcel in zip(paths[key], parcels[key], strict=True)
                ]
                packed.places[key] = places[0] if isinstance(value, str | os.PathLike) else places
            else:
                text = encode(value)
                packed.values[key] = text if len(text) <= _INLINE_BYTES else self._parcel(text)
        return packed

    def _files(self, path: Path, with_imports: bool) -> Parcel:
        def read() -> tuple[Parcel, _files.Watch]:
            started, files = time.time_ns(), _files.read(path, with_imports)
            return self._parcel(pickle.dumps(files)), _files.Watch(files, started, with_imports)

        key = path, with_imports
        if self._watches and key in self._read and not self._read[key][1].is_current():
            del self._read[key]
        return remember(self._read, key, read)[0]

    def _parcel(self, contents: bytes) -> Parcel:
        digest = hashlib.sha256(contents).hexdigest()
        return remember(self._parcels, digest, lambda: Parcel(digest, ray.put(contents)))
