"""What tests get from `import pytest`: the part of its interface that plain test files use."""

import cmath
import importlib
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from numbers import Complex
from typing import Any, NoReturn

from .. import _arrays


class Failed(BaseException):
    pass


class Skipped(BaseException):
    pass


def fail(reason: str = "", pytrace: bool = True) -> NoReturn:
    raise Failed(reason)


def skip(reason: str = "", *, allow_module_level: bool = False) -> NoReturn:
    raise Skipped(reason)


xfail = skip


def importorskip(name: str, *_: object, **__: object) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError:
        skip(f"there is no module {name}")


@dataclass
class Mark:
    name: str
    args: tuple[Any, ...] = ()
    kwargs: dict[str, Any] = field(default_factory=dict)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and not kwargs and callable(args[0]) and getattr(args[0], "__name__", "") != "<lambda>":
            args[0].pytestmark = [*marks_of(args[0]), self]
            return args[0]
        return Mark(self.name, self.args + args, self.kwargs | kwargs)


def marks_of(thing: object) -> list[Mark]:
    return as_list(vars(getattr(thing, "__func__", thing)).get("pytestmark", []))


def as_list(marks: Any) -> list[Mark]:
    return [marks] if isinstance(marks, Mark) else list(marks)


class Marks:
    def __getattr__(self, name: str) -> Mark:
        return Mark(name)


mark = Marks()


class param:
    def __init__(self, *values: object, marks: Any = (), id: str | None = None) -> None:
        self.values, self.marks, self.id = values, as_list(marks), id


@dataclass
class Fixture:
    function: Callable[..., Any]
    name: str
    scope: str = "function"
    params: Sequence[Any] | None = None
    autouse: bool = False
    ids: Any = None


def fixture(function: Callable[..., Any] | None = None, *, name: str | None = None, **options: Any) -> Any:
    def define(function: Callable[..., Any]) -> Fixture:
        return Fixture(function, name or function.__name__, **options)

    return define if function is None else define(function)


class Raises:
    """The context of `raises`, and afterwards what it caught."""

    value: BaseException

    def __init__(self, expected: Any, pattern: Any) -> None:
        self.expected, self.pattern = expected, pattern

    def __enter__(self) -> "Raises":
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> bool:
        if error is None:
            fail(f"DID NOT RAISE {self.expected}")
        if not isinstance(error, self.expected):
            return False
        self.value = error
        return self.pattern is None or self.match(self.pattern)

    @property
    def type(self) -> Any:
        """The candidate's built-in exceptions are stood in for by subclasses of the same name."""
        cls = self.value.__class__
        return next(base for base in reversed(cls.__mro__) if base.__name__ == cls.__name__)

    @property
    def typename(self) -> str:
        return str(self.type.__name__)

    def match(self, pattern: Any) -> bool:
        assert re.search(pattern, str(self.value)), f"{pattern!r} does not match {str(self.value)!r}"
        return True

    def errisinstance(self, kind: Any) -> bool:
        return isinstance(self.value, kind)


def raises(expected: Any, *call: Any, **keywords: Any) -> Raises:
    if not call:
        return Raises(expected, keywords.get("match"))
    with Raises(expected, None) as caught:
        call[0](*call[1:], **keywords)
    return caught


class approx:
    # So that an array on the left leaves the comparison to this class.
    __array_ufunc__ = None
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, expected: Any, rel: Any = None, abs: Any = None, nan_ok: bool = False) -> None:
        inner = expected.values() if isinstance(expected, Mapping) else expected
        if isinstance(expected, (list, tuple, Mapping)) and any(isinstance(item, type(expected)) for item in inner):
            raise TypeError("pytest.approx() does not support nested data structures")
        self.expected, self.rel, self.abs, self.nan_ok = expected, rel, abs, nan_ok

    def __repr__(self) -> str:
        return f"approx({self.expected!r})"

    def __bool__(self) -> NoReturn:
        raise AssertionError("approx() is only for comparing: write `assert a == approx(b)`")

    def __eq__(self, actual: object) -> bool:
        return self.matches(actual, self.expected)

    def matches(self, actual: Any, expected: Any) -> bool:
        if _arrays.is_array(actual) and isinstance(expected, Complex):
            return all(self.matches(item, expected) for item in actual.flat)
        actual, expected = (_arrays.as_python(side) if _arrays.is_numpy(side) else side for side in (actual, expected))
        if isinstance(expected, Mapping):
            has_keys = isinstance(actual, Mapping) and actual.keys() == expected.keys()
            return has_keys and all(self.matches(actual[key], expected[key]) for key in expected)
        if isinstance(expected, Sequence) and not isinstance(expected, (str, bytes)):
            return (
                isinstance(actual, Sequence)
                and len(actual) == len(expected)
                and all(map(self.matches, actual, expected))
            )
        if isinstance(expected, bool) and not isinstance(actual, bool):
            return False
        if actual == expected:
            return True
        if isinstance(expected, bool) or not all(isinstance(side, (Complex, Decimal)) for side in (actual, expected)):
            return False
        if not cmath.isfinite(expected):
            return self.nan_ok and cmath.isnan(expected) and cmath.isnan(actual)
        return bool(abs(expected - actual) <= self.tolerance(expected))

    def tolerance(self, expected: Any) -> Any:
        number = Decimal if isinstance(expected, Decimal) else float
        if self.rel is None and self.abs is not None:
            return self.abs
        relative: Any = number("1e-6") if self.rel is None else self.rel
        return max(relative * abs(expected), number("1e-12") if self.abs is None else self.abs)


def __getattr__(name: str) -> NoReturn:
    raise AttributeError(f"pytest.{name} is not among what the pytest runner supports")
