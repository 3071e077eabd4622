"""Runs a plain pytest file: functions and classes, with marks, parameters and fixtures."""

import enum
import inspect
import itertools
import sys
import unittest
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import ModuleType
from typing import Any

from . import pytest_api, units
from .cases import FAILED, PASSED, SKIPPED, Cases, explain
from .linking import Link
from .pytest_api import Failed, Fixture, Mark, Skipped, marks_of, param
from .pytest_fixtures import BUILT_IN, Fixtures, closure, defined_in, wanted_by


@dataclass
class Choice:
    """One row of a `parametrize`, or one parameter of a fixture."""

    id: str
    marks: list[Mark]
    given: dict[str, Any]
    params: dict[str, Any]


def run() -> dict[str, Any]:
    sys.modules["pytest"] = pytest_api
    link = Link()
    cases = Cases(link.connection)
    try:
        module = link.load_tests(cases)
    except Skipped as reason:
        cases.add("import", SKIPPED, str(reason))
    else:
        if module is not None:
            Session(module, cases).run()
    return cases.verdict()


class Session:
    def __init__(self, module: ModuleType, cases: Cases) -> None:
        self.module = module
        self.cases = cases
        self.fixtures = Fixtures()

    def run(self) -> None:
        known = BUILT_IN | classic(self.module, "module") | defined_in(self.module)
        self.run_members(self.module, "", known, marks_of(self.module))
        for scope in ("module", "package", "session"):
            self.end(scope, "teardown")

    def run_members(self, owner: Any, prefix: str, known: dict[str, Fixture], marks: list[Mark]) -> None:
        is_class = isinstance(owner, type)
        spaces = reversed(owner.__mro__) if is_class else [owner]
        for name in list(dict.fromkeys(name for space in spaces for name in vars(space))):
            member = getattr(owner, name, None)
            if isinstance(member, type) and issubclass(member, unittest.TestCase):
                suite = unittest.defaultTestLoader.loadTestsFromTestCase(member)
                suite.run(units.Result(self.cases, self.module.__name__, suite, separator="::"))
            elif isinstance(member, type) and name.startswith("Test") and "__init__" not in vars(member):
                inner = known | classic(member, "class") | classic(member, "method") | defined_in(member)
                own = [mark for base in member.__mro__ for mark in marks_of(base)]
                self.run_members(member, f"{prefix}{name}::", inner, own + marks)
                self.end("class", f"{prefix}{name}")
            elif (inspect.isfunction(member) or inspect.ismethod(member)) and name.startswith("test"):
                own_known = known if is_class else known | classic(owner, "function")
                self.run_test(owner, name, prefix, own_known, marks_of(member) + marks)

    def run_test(self, owner: Any, name: str, prefix: str, known: dict[str, Fixture], marks: list[Mark]) -> None:
        wanted = wanted_by(getattr(owner, name))
        used = [each for mark in marks if mark.name == "usefixtures" for each in mark.args]
        rows = [choices(*mark.args, **mark.kwargs) for mark in marks if mark.name == "parametrize"]
        named = {each for row in rows for choice in row for each in (*choice.given, *choice.params)}
        needed = closure(used + wanted, known)
        varied = [each for each in needed if each.params is not None and each.name not in named]
        combinations = list(
            itertools.product(*(choices(each.name, each.params, True, each.ids) for each in varied), *rows)
        )
        if not combinations:
            self.cases.add(f"{prefix}{name}[NOTSET]", SKIPPED, "it has no parameters")
        for chosen in combinations:
            given = {key: value for choice in chosen for key, value in choice.given.items()}
            params = {key: value for choice in chosen for key, value in choice.params.items()}

            def call(given: dict[str, Any] = given, params: dict[str, Any] = params) -> None:
                instance = owner() if isinstance(owner, type) else None
                self.fixtures.test = getattr(owner if instance is None else instance, name)
                request = self.fixtures.request("function", known, given, params, instance)
                try:
                    for fixture in needed:
                        request.getfixturevalue(fixture.name)
                    arguments = {
                        each: request if each == "request" else request.getfixturevalue(each) for each in wanted
                    }
                    returned = self.fixtures.test(**arguments)
                    if inspect.iscoroutine(returned) or inspect.isgenerator(returned):
                        returned.close()
                        raise Failed("a test must be a plain function, or its body never runs")
                finally:
                    self.fixtures.end("function")

            label = prefix + name + (f"[{'-'.join(choice.id for choice in chosen)}]" if chosen else "")
            self.cases.add(label, *self.judge(call, [mark for choice in chosen for mark in choice.marks] + marks))

    def judge(self, call: Callable[[], None], marks: list[Mark]) -> tuple[str, str]:
        for mark in marks:
            if mark.name == "skip" or (mark.name == "skipif" and self.holds(mark)):
                return SKIPPED, str(mark.kwargs.get("reason", ""))
        xfail = next((mark.kwargs for mark in marks if mark.name == "xfail" and self.holds(mark)), None)
        if xfail is not None and not xfail.get("run", True):
            return SKIPPED, "it is expected to fail"
        try:
            call()
        except (Skipped, unittest.SkipTest) as reason:
            return SKIPPED, str(reason)
        except (Exception, Failed, SystemExit) as error:
            is_expected = xfail is not None and isinstance(error, xfail.get("raises") or BaseException)
            return (SKIPPED, "it was expected to fail") if is_expected else (FAILED, explain(error))
        return (FAILED, "it was expected to fail, but passed") if xfail and xfail.get("strict") else (PASSED, "")

    def holds(self, mark: Mark) -> bool:
        conditions = mark.args or (mark.kwargs.get("condition", True),)
        scope = {"sys": sys, "os": sys.modules["os"], **vars(self.module)}
        return any(eval(each, scope) if isinstance(each, str) else each for each in conditions)

    def end(self, scope: str, name: str) -> None:
        try:
            self.fixtures.end(scope)
        except (Exception, Failed) as error:
            self.cases.add(name, FAILED, explain(error))


def classic(owner: Any, level: str) -> dict[str, Fixture]:
    """`setup_method` and its kin, as the fixtures that they amount to."""
    if not hasattr(owner, f"setup_{level}") and not hasattr(owner, f"teardown_{level}"):
        return {}

    def around(self: Any, request: Any) -> Iterator[None]:
        def call(name: str) -> None:
            if hook := getattr(self if level == "method" else owner, name, None):
                hook(
                    *[request.function if level in ("function", "method") else owner][
                        : len(inspect.signature(hook).parameters)
                    ]
                )

        call(f"setup_{level}")
        yield
        call(f"teardown_{level}")

    return {f"<{level}>": Fixture(around, f"<{level}>", "function" if level == "method" else level, autouse=True)}


def choices(
    argnames: Any, argvalues: Any, indirect: Any = False, ids: Any = None, scope: object = None
) -> list[Choice]:
    names = [name.strip() for name in argnames.split(",") if name.strip()] if isinstance(argnames, str) else argnames
    is_single = isinstance(argnames, str) and len(names) == 1
    through_fixtures = names if indirect is True else indirect or ()
    listed = list(ids) if ids is not None and not callable(ids) else None
    found = []
    for index, row in enumerate(argvalues):
        row = row if isinstance(row, param) else param(row) if is_single else param(*row)
        values = dict(zip(names, row.values, strict=True))
        label = row.id if row.id is not None else listed[index] if listed else None
        if label is None:
            label = "-".join(id_of(value, f"{name}{index}", ids) for name, value in values.items())
        params = {name: values.pop(name) for name in through_fixtures}
        found.append(Choice(escaped(str(label)) if row.id or listed else label, row.marks, values, params))
    repeats, seen = Counter(choice.id for choice in found), Counter[str]()
    for choice in found:
        if repeats[label := choice.id] > 1:
            choice.id += f"{'_' if label[-1:].isdigit() else ''}{seen[label]}"
            seen[label] += 1
    return found


def id_of(value: Any, fallback: str, ids: Any) -> str:
    if callable(ids) and (made := ids(value)) is not None:
        value = made
    if isinstance(value, (str, bytes)):
        return escaped(value.decode("latin-1") if isinstance(value, bytes) else value)
    if value is None or isinstance(value, (int, float, complex, enum.Enum)):
        return str(value)
    name = getattr(value, "__name__", None)
    return name if isinstance(name, str) else fallback


def escaped(text: str) -> str:
    return text.encode("unicode_escape").decode()
