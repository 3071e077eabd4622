"""The evaluator's end: stand-ins for the candidate and its objects, which make calls feel local."""

import contextlib
import enum
import io
import sys
import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NoReturn

import _wasmeval
from _wasmeval import decode, encode

from . import _arrays, _errors, _plain, _protocol, _records, _source
from ._errors import CandidateError
from ._protocol import CALLABLE, EXCEPTION_CLASS, EXHAUSTED, MODULE, RAISED, VALUE
from ._rich import Described, Rich

# From this size on, the candidate is blamed for a limit that is hit before the reply is accepted.
LARGE_REPLY = 4096

NO_LIMIT = 2**64 - 1

# The handle of an object whose instance has been replaced.
GONE = -1

# The tests of these runners may capture what the candidate prints.
CAPTURING_RUNNERS = ("asserts", "pytest", "unittest")


class Connection(Rich):
    """One instance of the candidate. It ends when nothing refers to it any more."""

    def __init__(self, instance: int) -> None:
        self._instance: int | None = instance
        self.is_python = _wasmeval.form() == "python"
        self.function = _protocol.FUNCTION if _arrays.numpy() is None else _protocol.FUNCTION_WITH_NUMPY
        self.handles: dict[int, weakref.ref[Handle]] = {}
        self.released: set[int] = set()
        self.sent_classes: dict[str, type] = {}
        # How often it was asked something. Calls that take the short way are not counted.
        self.uses = 0
        # The instance, while calls may take the short way of `native/calls.h`.
        self.ready: int | None = None
        # The latest failure that was not an exception, after which the instance may be gone.
        self.failure: str | None = None

    @property
    def instance(self) -> int:
        if self._instance is None:
            raise ValueError("this instance of the candidate was closed")
        return self._instance

    def close(self) -> None:
        if self._instance is not None:
            instance, self._instance, self.ready = self._instance, None, None
            _wasmeval.drop(instance)

    __del__ = close

    def restart(self) -> None:
        """Goes on with a fresh instance. The module's functions still work, and its objects do not."""
        self.close()
        for handle in filter(None, [reference() for reference in self.handles.values()]):
            handle.number = GONE
        self.handles.clear()
        self.released.clear()
        self._instance, self.failure = _wasmeval.start(NO_LIMIT, NO_LIMIT), None

    def module(self) -> "Candidate":
        return Candidate(Handle(self, MODULE, "candidate"))

    def call_plain(self, function: str, arguments: tuple[Any, ...]) -> Any:
        return self.accept(self.exchange(function, encode(arguments, _plain)), decode, _plain)

    def request(self, action: str, handle: int, name: str | None, arguments: object = (), keywords: object = ()) -> Any:
        if handle == GONE:
            raise CandidateError("error", "this object was lost when the candidate failed earlier")
        objects: list[Any] = []
        released = tuple(self.released)
        message = encode((action, handle, name, arguments, keywords, released), self, objects)
        self.released.difference_update(released)
        reply = self.exchange(self.function, message)
        if type(reply) is bytes and not self.released and self.allows_short_way():
            self.ready = self._instance
        return self.conclude(reply, objects, action)

    def allows_short_way(self) -> bool:
        """A call that takes it passes neither `request` nor `exchange`."""
        return _source.runner not in CAPTURING_RUNNERS

    def conclude(self, reply: bytes | list[str], objects: list[Any], action: str) -> Any:
        status, payload = self.accept(reply, self.read, objects, action)
        if status == RAISED:
            try:
                raise payload
            finally:
                # The traceback holds this frame, and a cycle would keep the instance alive.
                del payload
        if status == EXHAUSTED:
            raise StopIteration
        return CALLABLE_MEMBER if status == CALLABLE else payload

    def read(self, reply: bytes, objects: list[Any], action: str) -> tuple[int, Any]:
        status, payload = tuple.__iter__(decode(reply, self, objects))
        if status == RAISED:
            return RAISED, _errors.unpack(*payload)
        if (status, action) == (EXCEPTION_CLASS, "get"):
            return VALUE, type(_errors.unpack(payload, "", (), "", ()))
        if status == VALUE or (status, action) in ((CALLABLE, "get"), (EXHAUSTED, "next")):
            return status, payload
        raise ValueError("its status does not fit the request")

    def exchange(self, function: str, message: bytes) -> bytes | list[str]:
        is_captured = _source.runner in CAPTURING_RUNNERS and io.StringIO in (type(sys.stdout), type(sys.stderr))
        before = _wasmeval.printed(self.instance) if is_captured else None
        reply = _wasmeval.call(self.instance, function, message)
        if before is not None:
            self.pass_on_output(before)
        self.uses += 1
        return reply

    def accept(self, reply: bytes | list[str], read: Callable[..., Any], *context: object) -> Any:
        if isinstance(reply, list):
            self.failure = reply[1] if self.is_python or reply[0] != "error" else None
            raise CandidateError(*reply)
        try:
            value = read(reply, *context)
        except Exception as error:
            self.refuse_reply(error)
        if len(reply) >= LARGE_REPLY:
            _wasmeval.accept()
        return value

    def refuse_reply(self, error: BaseException) -> NoReturn:
        if isinstance(error, MemoryError):
            raise CandidateError("out_of_memory", "its reply does not fit in the evaluator's memory") from None
        raise CandidateError("error", f"its reply cannot be used: {_errors.headline(error)}") from None

    def pass_on_output(self, before: tuple[bytes, bytes]) -> None:
        """A test that captures output means the candidate's. It never reaches the evaluator's own streams."""
        for stream, old, new in zip((sys.stdout, sys.stderr), before, _wasmeval.printed(self.instance), strict=True):
            if type(stream) is io.StringIO:
                stream.write(new.removeprefix(old).decode(errors="replace"))

    def describe_mutable(self, value: Any) -> Described | None:
        described = super().describe_mutable(value)
        if isinstance(value, defaultdict) and value.default_factory and described == ("new", ("dict",)):
            raise TypeError("the candidate cannot call the factory of this defaultdict; use a built-in type as one")
        return described

    def stand_in(self, name: str, compares_fields: bool, is_frozen: bool) -> type:
        if not (is_frozen and compares_fields):
            return super().stand_in(name, compares_fields, is_frozen)
        if name not in self.sent_classes:
            self.sent_classes[name] = type(name, (FrozenRecord,), {"_connection": weakref.ref(self)})
        return self.sent_classes[name]

    def describe_other(self, value: Any) -> Described:
        if isinstance(value, Remote):
            if value._handle.connection is not self:
                raise TypeError("an object of one instance of the candidate cannot be passed to another")
            return "handle", (value._handle.number, value._name)
        if _records.is_data(value) or _records.is_node(value):
            self.sent_classes[type(value).__name__] = type(value)
            return self.describe_record(value)
        kind = type(value).__name__
        if callable(value):
            raise TypeError(f"a {kind} cannot be passed to the candidate, which cannot call back; pass its results")
        if hasattr(value, "__iter__"):
            raise TypeError(f"a {kind} cannot be passed to the candidate; pass a list of its items")
        raise TypeError(f"a {kind} cannot be passed to the candidate, since its methods cannot; pass a dataclass")

    def revive_other(self, tag: str, payload: Any) -> object:
        number, kind = payload
        if tag != "$handle" or type(number) is not int or type(kind) is not str:
            raise ValueError(f"the tag {tag} is unknown")
        handle = self.handles[number]() if number in self.handles else None
        if handle is None:
            handle = Handle(self, number, kind)
            self.handles[number] = weakref.ref(handle)
            self.released.discard(number)
        return handle.remote()

    def find_class(self, name: str) -> type | None:
        """A class that was sent, or one that is only data. Not one that equals whatever it meets."""
        if name in self.sent_classes:
            return self.sent_classes[name]
        cls = _source.own_class(name)
        if cls is None:
            return None
        is_data = _records.is_dataclass(cls) or issubclass(cls, tuple) or not _records.has_methods(cls)
        is_inert = is_data and not _records.has_own_equality(cls) and not hasattr(cls, "__del__")
        return cls if is_inert or issubclass(cls, enum.Enum) else None


CALLABLE_MEMBER = object()


class FrozenRecord(_records.ValueRecord):
    """A frozen dataclass of the candidate's. A copy is as good as it, so its methods can run there."""

    _connection: "weakref.ref[Connection]"

    def _request(self, action: str, *arguments: object) -> Any:
        connection = type(self)._connection()
        if connection is None:
            raise ValueError(f"the instance of the candidate that made this {type(self).__name__} has ended")
        return connection.request("on_record", MODULE, None, (action, self, *arguments))

    def __getattr__(self, name: str) -> Any:
        return super().__getattr__(name) if name.startswith("_") else self._request("getattr", name)

    def __add__(self, other: object) -> Any:
        return self._request("add", other) if type(other) is type(self) else NotImplemented

    def __sub__(self, other: object) -> Any:
        return self._request("sub", other) if type(other) is type(self) else NotImplemented

    def __mul__(self, other: object) -> Any:
        return self._request("mul", other)

    def __neg__(self) -> Any:
        return self._request("neg")


class Handle:
    """Keeps an object alive in the candidate."""

    def __init__(self, connection: Connection, number: int, kind: str) -> None:
        self.connection = connection
        self.number = number
        self.kind = kind
        self._remote: Callable[[], Remote | None] = lambda: None

    def remote(self) -> "Remote":
        """The same stand-in each time, so that `is` works."""
        remote = self._remote()
        if remote is None:
            remote = Remote(self)
            self._remote = weakref.ref(remote)
        return remote

    def __del__(self) -> None:
        if self.number not in (MODULE, GONE):
            self.connection.handles.pop(self.number, None)
            self.connection.released.add(self.number)
            self.connection.ready = None


def forwarded(action: str, expected: type = object) -> Callable[..., Any]:
    def method(self: "Remote", *arguments: object) -> Any:
        result = self._request(action, arguments)
        if not isinstance(result, expected):
            raise CandidateError("error", f"`{action}` gave a {type(result).__name__}")
        return result

    return method


def between_remotes(action: str) -> Callable[..., Any]:
    """With an operand of the evaluator's, `abs(result - expected)` would be the candidate's to decide."""

    def method(self: "Remote", other: object) -> Any:
        return self._request(action, (other,)) if isinstance(other, Remote) else self._refuse()

    return method


class Remote(_wasmeval.Caller):
    """An object in the candidate or, with a name, a callable attribute of one.

    It equals only itself and has no order, so the candidate never decides a comparison.
    """

    _handle: Handle
    _name: str | None

    def __init__(self, handle: Handle, name: str | None = None) -> None:
        vars(self).update(_handle=handle, _name=name)

    def _call(self, arguments: tuple[object, ...], keywords: dict[str, object] | None) -> Any:
        """A call that cannot take the short way."""
        connection = self._handle.connection
        if connection.is_python:
            pairs = tuple(keywords.items()) if keywords else ()
            return connection.request("call", self._handle.number, self._name, arguments, pairs)
        if keywords:
            raise TypeError("only a Python candidate takes keyword arguments")
        return connection.call_plain(self._name or "", arguments)

    def __getattr__(self, name: str) -> Any:
        if name == "__name__" and self._name is not None:
            return self._name
        # Libraries probe for these to learn what an object is, and must not ask the candidate.
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        handle = self._handle
        if not handle.connection.is_python:
            return Remote(handle, f"{self._name}.{name}" if self._name else name)
        if self._name is not None:
            return getattr(self._request("resolve", ()), name)
        value = handle.connection.request("get", handle.number, name)
        if value is CALLABLE_MEMBER:
            # Remembered, so that each later call is one exchange and not two.
            value = vars(self)[name] = Remote(handle, name)
        return value

    def __setattr__(self, name: str, value: object) -> None:
        self._request("setattr", (name, value))
        vars(self).pop(name, None)

    def __repr__(self) -> str:
        if self._name is None and self._handle.number != MODULE:
            # This is called to describe failures, so it must not be one more.
            with contextlib.suppress(CandidateError, ValueError):
                if type(shown := self._request("repr", ())) is str:
                    return shown
        return f"<the candidate's {self._name or self._handle.kind}>"

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, traceback: object) -> None:
        # Whatever it returns, it may not swallow the evaluator's exceptions. Their text may hold the answers.
        self._request("exit", () if kind is None else (_errors.lineage(kind),))

    def __deepcopy__(self, memo: object) -> Any:
        return self if self._name is not None or self._handle.number == MODULE else self._request("deepcopy", ())

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"{self!r} stays with the candidate, and cannot be pickled")

    def _request(self, action: str, arguments: tuple[object, ...]) -> Any:
        if not self._handle.connection.is_python:
            raise TypeError("a candidate that is not Python has only functions to call")
        return self._handle.connection.request(action, self._handle.number, self._name, arguments)

    def _refuse(self, *_: object) -> NoReturn:
        raise CandidateError("error", f"it gave a {self._handle.kind}, which stays with it, where a value is needed")

    __iter__ = forwarded("iter")
    __next__ = forwarded("next")
    __reversed__ = forwarded("reversed")
    __len__ = forwarded("len", int)
    __bool__ = forwarded("bool", bool)
    __str__ = forwarded("str", str)
    __getitem__ = forwarded("getitem")
    __setitem__ = forwarded("setitem")
    __delitem__ = forwarded("delitem")
    __contains__ = forwarded("contains", bool)
    __instancecheck__ = forwarded("isinstance", bool)
    __enter__ = forwarded("enter")
    __copy__ = forwarded("copy")
    __neg__ = forwarded("neg")
    __abs__ = forwarded("abs")
    __add__ = between_remotes("add")
    __sub__ = between_remotes("sub")
    __mul__ = between_remotes("mul")
    __matmul__ = between_remotes("matmul")
    __lt__ = __le__ = __gt__ = __ge__ = __radd__ = __rsub__ = __rmul__ = _refuse
    __truediv__ = __rtruediv__ = __float__ = __round__ = _refuse


class Candidate(Remote):
    __module__ = "wasmeval"

    __str__ = Remote.__repr__

    def __bool__(self) -> bool:
        return True


def connection_of(candidate: object) -> Connection:
    if not isinstance(candidate, Remote):
        raise TypeError(f"expected an instance of the candidate, not a {type(candidate).__name__}")
    return candidate._handle.connection
