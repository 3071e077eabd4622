"""The candidate's end: runs what the evaluator asks for, and keeps the objects that cannot cross."""

import copy
import importlib
import operator
import types
from collections.abc import Callable
from typing import Any

from _wasmeval import all_contents, decode, encode

from . import _errors, _plain, _records, _source
from ._protocol import (
    ALIASES,
    CALLABLE,
    EXCEPTION_CLASS,
    EXHAUSTED,
    FUNCTION,
    FUNCTION_WITH_NUMPY,
    MODULE,
    RAISED,
    VALUE,
)
from ._rich import Described, Rich


def other_module(main: types.ModuleType, name: str) -> types.ModuleType | None:
    """None if the name is that of the entry."""
    return None if name in (*ALIASES, main.__name__) else importlib.import_module(name)


def public_names(module: types.ModuleType) -> list[str]:
    return list(vars(module).get("__all__", [name for name in vars(module) if not name.startswith("_")]))


def leave(manager: Any, names: tuple[str, ...] | None = None) -> object:
    """Ends a `with`, which the evaluator may have left by an exception of this lineage."""
    if names is None:
        return manager.__exit__(None, None, None)
    cls: Any = _source.own_class(names[-1]) or _errors.shared_class(names[0].partition(" ")[0]) or Exception
    return manager.__exit__(cls, cls.__new__(cls), None)


ACTIONS: dict[str, Callable[..., object]] = {
    "import": other_module,
    "names": public_names,
    "resolve": lambda target: target,
    "isinstance": lambda target, value: isinstance(value, target),
    "enter": lambda target: target.__enter__(),
    "exit": leave,
    "on_record": lambda _, action, *arguments: ACTIONS[action](*arguments),
    **{
        action.__name__: action
        for action in (iter, reversed, len, bool, str, repr, getattr, setattr, abs, copy.copy, copy.deepcopy)
    },
    **{name: getattr(operator, name) for name in "getitem setitem delitem contains neg add sub mul matmul".split()},
}


class Server(Rich):
    def __init__(self) -> None:
        self.objects: dict[int, Any] = {}
        self.handles: dict[int, int] = {}
        self.issued = MODULE
        self.received_classes: set[str] = set()
        self.failure: str | None = None

    def call(self, function: str, message: bytes) -> bytes | str:
        """Returns the reply, or the text of an error."""
        if not self.objects and not self.start():
            return self.failure or ""
        try:
            if function in (FUNCTION, FUNCTION_WITH_NUMPY):
                self.peer_has_numpy = function == FUNCTION_WITH_NUMPY
                return self.serve(message)
            arguments = decode(message, _plain)
            return encode(operator.attrgetter(function)(self.objects[MODULE])(*arguments), _plain)
        except BaseException as error:
            return self.explain(error)

    explain = staticmethod(_errors.describe)

    def start(self) -> bool:
        if self.failure is None:
            try:
                self.objects[MODULE] = _source.run()
            except BaseException as error:
                self.failure = _errors.describe(error)
        return self.failure is None

    def serve(self, message: bytes) -> bytes:
        objects: list[Any] = []
        action, handle, name, arguments, keywords, released = decode(message, self, objects)
        earlier = all_contents(objects, self)
        for old in released:
            del self.handles[id(self.objects.pop(old))]
        reply: tuple[int, object]
        try:
            target = self.objects[handle] if name is None else getattr(self.objects[handle], name)
            if action == "call":
                reply = self.returned(target, target(*arguments, **dict(keywords)))
            else:
                reply = self.act(action, target, arguments)
        except Exception as error:
            reply = self.raised(error)
        return encode(reply, self, objects, earlier)

    def returned(self, target: object, result: object) -> tuple[int, object]:
        # An object that was asked for by its class is wanted for its methods.
        if isinstance(target, type) and _records.has_methods(type(result)) and not _records.is_frozen(target):
            self.handle_of(result)
        return VALUE, result

    def raised(self, error: BaseException) -> tuple[int, object]:
        # As an error of the call, a MemoryError reaches the host, which knows if memory was refused.
        if isinstance(error, MemoryError) or not isinstance(error, Exception):
            raise error
        return RAISED, _errors.pack(error)

    def act(self, action: str, target: Any, arguments: tuple[Any, ...]) -> tuple[int, object]:
        if action == "get":
            if isinstance(target, type) and issubclass(target, BaseException):
                return EXCEPTION_CLASS, _errors.lineage(target)
            is_routine = isinstance(target, (type, types.FunctionType, types.MethodType, types.BuiltinFunctionType))
            return (CALLABLE, None) if is_routine else (VALUE, target)
        if action == "next":
            try:
                return VALUE, next(target)
            except StopIteration:
                return EXHAUSTED, None
        return VALUE, ACTIONS[action](target, *arguments)

    def handle_of(self, value: object) -> int:
        if id(value) not in self.handles:
            self.issued += 1
            self.objects[self.issued] = value
            self.handles[id(value)] = self.issued
        return self.handles[id(value)]

    def describe(self, value: Any) -> Described:
        return self.describe_handle(value) if id(value) in self.handles else super().describe(value)

    def describe_other(self, value: Any) -> Described:
        was_received = type(value).__name__ in self.received_classes and _records.is_written_in_python(type(value))
        return self.describe_record(value) if was_received or _records.is_data(value) else self.describe_handle(value)

    def describe_handle(self, value: object) -> Described:
        return "handle", (self.handle_of(value), type(value).__name__)

    def revive_other(self, tag: str, payload: Any) -> object:
        handle, name = payload
        return self.objects[handle] if name is None else getattr(self.objects[handle], name)

    def find_class(self, name: str) -> type | None:
        self.received_classes.add(name)
        return _source.own_class(name)
