"""Objects that cross by field: dataclasses, linked nodes and plain holders of values."""

import functools
import types
from collections.abc import Callable
from typing import Any, TypeVar

LINKS = {"next", "prev", "left", "right", "children", "neighbors", "parent"}

# With any of these, an object is more than its fields.
BEHAVIOUR = ("__call__", "__iter__", "__next__", "__len__", "__getitem__", "__enter__", "__getattr__", "__del__")

IMMUTABLE_TYPE = 1 << 8
HEAP_TYPE = 1 << 9

T = TypeVar("T")


def for_each_class(function: Callable[[type], T]) -> Callable[[type], T]:
    """Remembers the answer for each class."""
    return functools.cache(function)


class Record:
    """Stands in for an instance of a class that only the other guest has."""

    def __repr__(self) -> str:
        return f"<{type(self).__name__} with {', '.join(vars(self))}>"

    def __getattr__(self, name: str) -> Any:
        kind = type(self).__name__
        raise AttributeError(f"{kind} has no field {name!r}; it crossed by field, and its methods stayed behind")


class ValueRecord(Record):
    """Stands in for an instance of a class that compares by field."""

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(tuple(vars(self).values()))


class Member(ValueRecord):
    """Stands in for a member of an enum. Its fields are `name` and `value`."""


@functools.cache
def member_class(name: str) -> type:
    return type(name, (Member,), {})


_members: dict[tuple[str, str], object] = {}


def member(kind: str, name: str, value: object) -> object:
    """The same object each time, so that `is` works."""
    if (kind, name) not in _members:
        _members[kind, name] = object.__new__(member_class(kind))
    fill(_members[kind, name], {"name": name, "value": value})
    return _members[kind, name]


@functools.cache
def stand_in(name: str, compares_fields: bool) -> type:
    return type(name, (ValueRecord if compares_fields else Record,), {})


@for_each_class
def is_written_in_python(cls: type) -> bool:
    """Whether all of an instance's state is in its fields."""
    allocator: object = cls.__new__
    return allocator is object.__new__ and not any(base.__flags__ & IMMUTABLE_TYPE for base in cls.__mro__[:-1])


@for_each_class
def has_methods(cls: type) -> bool:
    """Whether a class of the guest's own gives its instances something to do."""
    own = [vars(base) for base in cls.__mro__ if base.__module__.partition(".")[0] not in ("builtins", "collections")]
    return any(
        isinstance(member, (types.FunctionType, property)) and (not name.startswith("_") or name in BEHAVIOUR)
        for members in own
        for name, member in members.items()
    )


def is_dataclass(cls: type) -> bool:
    return hasattr(cls, "__dataclass_fields__")


def is_frozen(cls: type) -> bool:
    return bool(getattr(getattr(cls, "__dataclass_params__", None), "frozen", False))


def is_data(value: object) -> bool:
    cls: Any = type(value)
    if cls is types.SimpleNamespace or isinstance(value, Record):
        return True
    return is_written_in_python(cls) and (is_dataclass(cls) or (not has_methods(cls) and bool(fields(value))))


def is_node(value: object) -> bool:
    cls: Any = type(value)
    return is_written_in_python(cls) and not LINKS.isdisjoint(fields(value))


def has_own_equality(cls: type) -> bool:
    """Whether somebody wrote its `__eq__`, as opposed to `dataclass` or nobody."""
    code = getattr(cls.__eq__, "__code__", None)
    return code is not None and code.co_filename != "<string>"


@for_each_class
def slots(cls: type) -> dict[str, Any]:
    members = (item for base in cls.__mro__ if base.__flags__ & HEAP_TYPE for item in vars(base).items())
    return {name: member for name, member in members if isinstance(member, types.MemberDescriptorType)}


@functools.lru_cache(1024)
def is_field(cls: type, name: str) -> bool:
    """A field must not hide a method, or the other guest could choose what that method does."""
    if name.startswith("__"):
        return False
    return not any(hasattr(type(vars(base).get(name)), "__get__") for base in cls.__mro__) or name in slots(cls)


def fields(value: Any) -> dict[str, Any]:
    cls: Any = type(value)
    found = {name: item for name, item in getattr(value, "__dict__", {}).items() if is_field(cls, name)}
    for name, slot in slots(cls).items():
        try:
            found[name] = slot.__get__(value)
        except AttributeError:
            continue
    return found


def fill(value: Any, given: dict[str, Any]) -> None:
    """Sets the fields directly, so that none of the class's code runs."""
    cls: Any = type(value)
    own_slots = slots(cls)
    for name in fields(value).keys() - given.keys():
        own_slots[name].__delete__(value) if name in own_slots else vars(value).pop(name)
    for name, item in given.items():
        if name in own_slots:
            own_slots[name].__set__(value, item)
        elif is_field(cls, name) and hasattr(value, "__dict__"):
            vars(value)[name] = item
