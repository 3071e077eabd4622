"""A candidate's failures as the evaluator sees them, and exceptions as text."""

import builtins
import errno
import linecache
import sys
import traceback
import unittest
from typing import Any

from . import _source

MAX_FRAMES = 20
MAX_CAUSES = 3
MAX_TEXT = 4096

# Raised in the evaluator, these would quietly end its loops or its run, and so skip its checks.
NEVER_INHERITED = (StopIteration, StopAsyncIteration, BaseExceptionGroup, unittest.SkipTest)

# An `OSError` keeps these outside its `__dict__`.
OS_FIELDS = ("errno", "strerror", "filename", "filename2")

SHARED_MODULES = {*sys.stdlib_module_names, "numpy"}


class CandidateError(Exception):
    __module__ = "wasmeval"

    def __init__(self, kind: str, message: str) -> None:
        Exception.__init__(self, message)
        self.kind = kind
        self.message = message
        self._text = message

    def __str__(self) -> str:
        return self._text


_classes: dict[tuple[str, ...], type[CandidateError]] = {}


def is_shared(cls: type) -> bool:
    """Whether both guests have this very class."""
    return cls.__module__.partition(".")[0] in SHARED_MODULES


def lineage(cls: type[BaseException]) -> tuple[str, ...]:
    """A class's nearest bases that both guests have, as one string, then the names of its own."""
    bases = [base for base in cls.__mro__ if issubclass(base, BaseException)]
    shared = [base for base in bases if is_shared(base)]
    nearest = [base for base in shared if not any(other is not base and issubclass(other, base) for other in shared)]
    own = [base.__name__ for base in reversed(bases) if base not in shared]
    return " ".join(f"{base.__module__}:{base.__name__}" for base in nearest), *own[: MAX_FRAMES - 1]


def shared_class(name: str) -> type[BaseException] | None:
    module, _, name = name.partition(":")
    found = vars(sys.modules.get(module, builtins)).get(name)
    is_exception = isinstance(found, type) and issubclass(found, BaseException)
    return found if is_exception and is_shared(found) else None  # type: ignore[arg-type]


def stand_in(names: tuple[str, ...]) -> type[CandidateError]:
    """The class that the evaluator catches for the candidate's class with this lineage."""
    if names not in _classes:
        parent = stand_in(names[:-1]) if len(names) > 1 else CandidateError
        twins = [_source.own_class(names[-1])] if len(names) > 1 else list(map(shared_class, names[0].split()))
        bases = [
            twin for twin in twins if twin and issubclass(twin, Exception) and not issubclass(twin, NEVER_INHERITED)
        ]
        name = names[-1].rpartition(":")[2]
        try:
            _classes[names] = type(name, (parent, *bases), {"__module__": "candidate"})
        except TypeError:
            _classes[names] = type(name, (parent,), {"__module__": "candidate"})
    return _classes[names]


def pack(error: BaseException) -> tuple[Any, ...]:
    plain = (str, int, float, bool, type(None))
    arguments = error.args if all(type(item) in plain for item in error.args) else (text(error),)
    fields = tuple((name, value) for name, value in vars(error).items() if type(value) in plain)
    if isinstance(error, OSError):
        fields += tuple((name, value) for name in OS_FIELDS if type(value := getattr(error, name)) in (int, str))
    return lineage(type(error)), text(error), arguments, describe(error), fields


def unpack(names: tuple[str, ...], shown: str, arguments: Any, message: str, fields: Any) -> CandidateError:
    if not all(type(part) is str for part in (*names, shown, message)) or len(names) > MAX_FRAMES:
        raise ValueError("an exception is malformed")
    error = stand_in(tuple(names))("error", message)
    error.args = arguments
    error._text = shown
    vars(error).update({name: value for name, value in fields if name[0] != "_" and not hasattr(error, name)})
    for name, value in fields if isinstance(error, OSError) else ():
        if name in OS_FIELDS:
            setattr(error, name, value)
    return error


def text(error: BaseException) -> str:
    try:
        return str(error)[:MAX_TEXT]
    except Exception:
        return "(its message cannot be shown)"


def describe(error: BaseException) -> str:
    """The exception on one line, then where it came from. It costs far less fuel than `traceback`."""
    lines = [headline(error), *frames(error)]
    cause: BaseException | None = error
    for _ in range(MAX_CAUSES):
        cause = cause and (cause.__cause__ or (None if cause.__suppress_context__ else cause.__context__))
        if cause is not None:
            lines += [f"It came after {headline(cause)}", *frames(cause)]
    return printable("\n".join(lines))


def printable(message: str) -> str:
    return message.encode(errors="backslashreplace").decode()


def headline(error: BaseException) -> str:
    if isinstance(error, SyntaxError) and not isinstance(error, CandidateError):
        *place, last = traceback.format_exception_only(error)
        return (last + "".join(place)).rstrip()
    shown = text(error)
    advice = hint(error)
    return type(error).__name__ + (f": {shown}" if shown else "") + (f". {advice}" if advice else "")


def frames(error: BaseException) -> list[str]:
    places = [
        (frame.f_code, line)
        for frame, line in traceback.walk_tb(error.__traceback__)
        if not frame.f_code.co_filename.startswith(("/runtime/wasmeval/", "<frozen importlib"))
    ]
    lines = ["Traceback (most recent call last):"] if places else []
    if len(places) > MAX_FRAMES:
        lines.append(f"  ... {len(places) - MAX_FRAMES} earlier calls")
    for code, line in places[-MAX_FRAMES:]:
        lines.append(f'  File "{code.co_filename}", line {line}, in {code.co_name}')
        if not code.co_filename.startswith("/runtime/") and (source := linecache.getline(code.co_filename, line)):
            lines.append("    " + source.strip()[:200])
    return lines


def hint(error: BaseException) -> str | None:
    """What to do about an error that the same code would not have met outside the sandbox."""
    if isinstance(error, CandidateError):
        return None
    if isinstance(error, ModuleNotFoundError):
        return import_hint((error.name or "").partition(".")[0])
    if isinstance(error, FileNotFoundError):
        return "A guest sees only its own files, and an evaluator /data; name others in `data` or `evaluator_files`"
    if isinstance(error, OSError) and error.errno == errno.EROFS:
        return "Only /tmp can be written to"
    if isinstance(error, OSError) and error.errno in (errno.ENOTSUP, errno.EACCES):
        return "The sandbox has no processes, sockets or links"
    if isinstance(error, RuntimeError) and "new thread" in text(error):
        return "The sandbox has no threads"
    return None


def import_hint(name: str) -> str | None:
    from os.path import exists

    if name == "numpy":
        return None if name in sys.modules else "numpy is loaded for a guest whose own source has `import numpy`"
    if name in sys.stdlib_module_names:
        return "This part of the standard library needs the operating system or a native library, which a guest lacks"
    if exists("/evaluator") and (exists(f"/candidate/{name}.py") or exists(f"/candidate/{name}")):
        return (
            "It belongs to the candidate, which is never imported; call it through the argument of "
            "`evaluate`, or take a helper out of `scope`"
        )
    own = (
        "If it is your own, keep it in the evaluator's folder"
        if exists("/evaluator")
        else "If it is your own, name it in `scope`, in `candidate_files` or with one more --candidate"
    )
    return (
        f"{own}. A pure-Python package goes in `packages` or after --package. "
        "Of those with native code, only numpy runs in the sandbox"
    )
