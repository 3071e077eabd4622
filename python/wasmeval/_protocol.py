"""Turns requests into the lines that `wasmeval batch` reads, and its replies into results."""

import base64
import json
import os
from collections.abc import Mapping, Sequence
from typing import Any, TypeAlias, cast

from ._errors import HostError, RequestError
from ._types import Result

Reply: TypeAlias = dict[str, Any]
Label: TypeAlias = dict[str, Any]


def split(request: object) -> tuple[Label, dict[str, Any]]:
    """Parts a request's id from its fields. The id stays in this process, so it may be any object."""
    if not isinstance(request, Mapping):
        raise RequestError(f"a request is a dict, not {type(request).__name__}")
    label = {"id": request["id"]} if "id" in request else {}
    return label, {key: value for key, value in request.items() if key != "id" and value is not None}


def encode(value: object) -> bytes:
    try:
        return json.dumps(value, default=_plain, allow_nan=False, separators=(",", ":")).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise RequestError(f"the request cannot be written as JSON: {error}") from None


def _plain(value: object) -> object:
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, bytes | bytearray):
        return {"$bytes": base64.b64encode(value).decode()}
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, Sequence):
        return list(value)
    raise TypeError(f"it holds a value of type {type(value).__name__}")


def refusal(error: RequestError) -> Reply:
    """The reply that the worker would give to a request that never reached it."""
    return {"error": "usage", "message": str(error)}


def conclude(label: Label, reply: Reply, return_errors: bool) -> Result | RequestError:
    if "error" not in reply:
        return cast(Result, label | {key: value for key, value in reply.items() if key != "id"})
    if reply["error"] != "usage":
        raise HostError(reply["message"])
    error = RequestError(reply["message"])
    error.id = label.get("id")
    if not return_errors:
        raise error
    return error
