"""Values between two Python guests: all that `native/codec.h` leaves to Python.

A value is rebuilt only as one of the types named here, or as a class of the receiver's own with its
fields set directly. So nothing that the sender wrote can run on arrival.
"""

import array
import binascii
import datetime
import enum
import functools
import operator
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from itertools import chain
from typing import Any

from . import _arrays, _plain, _records

Described = tuple[str | None, object]

FACTORIES = {factory.__name__: factory for factory in (bool, int, float, str, list, set, dict, tuple, deque, Counter)}

# In the order in which they are tried, since some are kinds of others.
MUTABLE: dict[str, type] = {cls.__name__: cls for cls in (list, set, Counter, OrderedDict, dict, bytearray)}
MOMENTS: dict[str, Any] = {cls.__name__: cls for cls in (datetime.datetime, datetime.date, datetime.time)}


class NamedTuple(tuple[Any, ...]):
    __slots__ = ()
    _fields: tuple[str, ...]

    def _asdict(self) -> dict[str, Any]:
        return dict(zip(self._fields, self, strict=True))

    def _replace(self, **changes: object) -> "NamedTuple":
        return type(self)((self._asdict() | changes).values())


@functools.lru_cache(256)
def named_tuple(name: str, fields: str) -> type:
    """Far cheaper than `collections.namedtuple`, which compiles source."""
    names = tuple(fields.split())
    getters = {field: property(operator.itemgetter(at)) for at, field in enumerate(names) if field[0] != "_"}
    return type(name, (NamedTuple,), {"__slots__": (), "_fields": names, **getters})


REVIVERS: dict[str, Callable[[Any], object]] = {
    "$int": lambda digits: int(digits, 16),
    "$bytes": lambda text: binascii.a2b_base64(str.__str__(text)),
    "$complex": lambda parts: complex(*map(float.__float__, parts)),
    "$fraction": lambda parts: Fraction(*map(int.__index__, parts)),
    "$decimal": lambda text: Decimal(str.__str__(text)),
    "$frozenset": lambda items: frozenset(list.copy(items)),
    "$range": lambda parts: range(*map(int.__index__, parts)),
    "$slice": lambda parts: slice(*list.copy(parts)),
    "$type": lambda name: FACTORIES[name],
    "$ellipsis": lambda _: ...,
    "$timedelta": lambda parts: datetime.timedelta(*map(int.__index__, parts)),
    "$moment": lambda parts: MOMENTS[parts[0]].fromisoformat(parts[1]),
    "$scalar": lambda parts: _arrays.scalar(*parts),
}


class Rich:
    """Each end of a connection is one of these, and adds what to do with other objects."""

    peer_has_numpy = True

    def describe_other(self, value: Any) -> Described:
        raise NotImplementedError

    def revive_other(self, tag: str, payload: Any) -> object:
        raise NotImplementedError

    def find_class(self, name: str) -> type | None:
        """The class of this guest's own that the other may name."""
        raise NotImplementedError

    def stand_in(self, name: str, compares_fields: bool, is_frozen: bool) -> type:
        """The class for a record whose own class only the other guest has."""
        return _records.stand_in(name, compares_fields)

    def describe(self, value: Any) -> Described:
        return self.describe_mutable(value) or self.describe_immutable(value) or self.describe_other(value)

    def describe_mutable(self, value: Any) -> Described | None:
        if isinstance(value, defaultdict):
            factory = getattr(value.default_factory, "__name__", "")
            if factory in FACTORIES and FACTORIES[factory] is value.default_factory:
                return "new", ("defaultdict", factory)
        for name, cls in MUTABLE.items():
            if isinstance(value, cls):
                return "new", (name,)
        if isinstance(value, deque):
            return "new", ("deque", value.maxlen)
        if isinstance(value, array.array):
            return "new", ("array", value.typecode)
        if _arrays.is_array(value) and hasattr(value, "mask"):
            raise TypeError("a masked array would lose its mask; send its `data` and its `mask`")
        if _arrays.is_array(value) and self.peer_has_numpy and _arrays.is_plain(value):
            return "new", ("ndarray", value.dtype.str)
        return None

    def describe_immutable(self, value: Any) -> Described | None:
        if isinstance(value, (bytes, memoryview)):
            return "bytes", _plain.bytes_to_text(value)
        if _arrays.is_numpy(value):
            if self.peer_has_numpy and _arrays.is_plain(value) and value.nbytes:
                return "scalar", (value.dtype.str, value.tobytes())
            return None, _arrays.as_python(value)
        scalar = _plain.base_scalar(value)
        if isinstance(value, enum.Enum):
            return "enum", (type(value).__name__, value.name, value.value, scalar)
        if isinstance(value, _records.Member):
            return "enum", (type(value).__name__, value.name, value.value, None)
        if scalar is not None:
            return None, scalar
        if isinstance(value, tuple):
            items, fields = tuple(tuple.__iter__(value)), getattr(type(value), "_fields", None)
            return ("named", (type(value).__name__, " ".join(fields), *items)) if fields else (None, items)
        if isinstance(value, frozenset):
            return "frozenset", tuple(frozenset.__iter__(value))
        if isinstance(value, complex):
            return "complex", (value.real, value.imag)
        if isinstance(value, Fraction):
            return "fraction", (value.numerator, value.denominator)
        if isinstance(value, Decimal):
            return "decimal", Decimal.__str__(value)
        if isinstance(value, (range, slice)):
            return type(value).__name__, (value.start, value.stop, value.step)
        if isinstance(value, datetime.timedelta):
            return "timedelta", (value.days, value.seconds, value.microseconds)
        for name, cls in MOMENTS.items():
            if isinstance(value, cls):
                return "moment", (name, cls.isoformat(value))
        if isinstance(value, type) and value in FACTORIES.values():
            return "type", value.__name__
        return ("ellipsis", None) if value is ... else None

    def describe_record(self, value: Any) -> Described:
        cls: Any = type(value)
        return "new", ("record", cls.__name__, cls.__eq__ is not object.__eq__, _records.is_frozen(cls))

    def revive(self, tag: str, payload: Any) -> object:
        if tag == "$enum":
            return self.revive_member(*payload)
        if tag == "$named":
            name, fields, *items = payload
            cls: Any = self.find_class(name)
            is_twin = (
                cls is not None and issubclass(cls, tuple) and getattr(cls, "_fields", ()) == tuple(fields.split())
            )
            return tuple.__new__(cls if is_twin else named_tuple(name, fields), items)
        reviver = REVIVERS.get(tag)
        return reviver(payload) if reviver else self.revive_other(tag, payload)

    def revive_member(self, kind: str, name: str, value: object, scalar: object) -> object:
        cls = self.find_class(kind)
        if cls is not None and issubclass(cls, enum.Enum) and name in cls.__members__:
            return cls[name]
        return _records.member(kind, name, value) if scalar is None else scalar

    def create(self, header: tuple[Any, ...]) -> object:
        match header:
            case ("record", str(name), bool(compares_fields), bool(is_frozen)):
                cls = self.find_class(name)
                if cls is None or not _records.is_written_in_python(cls):
                    cls = self.stand_in(name, compares_fields, is_frozen)
                return object.__new__(cls)
            case ("ndarray", str(dtype)):
                return _arrays.create(dtype)
            case ("defaultdict", str(factory)):
                return defaultdict(FACTORIES[factory])
            case ("deque", int() | None as longest):
                return deque(maxlen=longest)
            case ("array", str(typecode)):
                return array.array(typecode)
            case (str(name),):
                return MUTABLE[name]()
        raise ValueError("an object's header is malformed")

    def contents(self, value: Any) -> list[object]:
        """A subclass is read through its base, so what it overrides does not matter."""
        if isinstance(value, dict):
            base: Any = OrderedDict if isinstance(value, OrderedDict) else dict
            return list(chain.from_iterable(base.items(value)))
        for base in (list, set, deque):
            if isinstance(value, base):
                return list(base.__iter__(value))
        if isinstance(value, (bytearray, array.array)):
            return [bytes(value)]
        if _arrays.is_array(value):
            return _arrays.contents(value)
        return list(chain.from_iterable(_records.fields(value).items()))

    def fill(self, value: Any, items: list[Any]) -> None:
        if isinstance(value, dict):
            base: Any = OrderedDict if isinstance(value, OrderedDict) else dict
            base.clear(value)
            for key, item in zip(items[::2], items[1::2], strict=True):
                base.__setitem__(value, key, item)
        elif isinstance(value, set):
            set.clear(value)
            set.update(value, items)
        elif isinstance(value, (list, deque)):
            base = list if isinstance(value, list) else deque
            base.clear(value)
            base.extend(value, items)
        elif isinstance(value, bytearray):
            value[:] = bytes.__bytes__(*items)
        elif isinstance(value, array.array):
            value[:] = array.array(value.typecode, bytes.__bytes__(*items))
        elif _arrays.is_array(value):
            _arrays.fill(value, *items)
        else:
            _records.fill(value, dict(zip(items[::2], items[1::2], strict=True)))
