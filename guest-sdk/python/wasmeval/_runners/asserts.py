"""Runs a list of asserts, as MBPP has them. A name that they do not define is the candidate's."""

import ast
import builtins
import importlib
import json
import reprlib
import sys
from contextlib import nullcontext
from typing import Any

from .. import _source
from .cases import FAILED, PASSED, Cases, explain, read_text, shown
from .linking import Link

# All of a huge reply would cost more fuel to show than it did to make.
brief = reprlib.Repr(maxlevel=3, maxlist=20, maxtuple=20, maxdict=10, maxset=20, maxstring=200, maxother=200).repr

DEFINITIONS = (ast.FunctionDef, ast.ClassDef)


class Names(dict[str, Any]):
    """Stands in for the built-ins, so that it is asked for every name that is not defined."""

    def __init__(self, link: Link, overridden: set[str]) -> None:
        super().__init__({name: value for name, value in vars(builtins).items() if name not in overridden})
        self.link = link
        self.called: set[str] = set()
        self.taken: set[str] = set()

    def __missing__(self, name: str) -> Any:
        # MBPP's asserts use modules such as `math` that only the solution imports.
        if name in sys.stdlib_module_names and name not in self.called:
            return importlib.import_module(name)
        self.taken.add(name)
        return getattr(self.link.candidate, name)


def run() -> dict[str, Any]:
    source = read_source()
    statements = ast.parse(source, _source.entry).body
    called = {name for statement in statements for name in called_names(statement)}
    for statement in statements:
        if (
            isinstance(statement, ast.FunctionDef)
            and statement.name.startswith("test")
            and statement.name not in called
        ):
            raise ValueError(f"nothing calls {statement.name}; use the pytest runner for test functions")
    link = Link()
    cases = Cases(link.connection)
    names = Names(link, overridden_builtins(statements))
    names.called = called
    scope = {"__builtins__": names, "__name__": "__main__"}
    for statement in statements:
        label = ast.get_source_segment(source, statement) or ""
        try:
            with link.importing() if isinstance(statement, ast.ImportFrom) else nullcontext():
                message = check(statement, scope)
        except Exception as error:
            message = explain(error)
        if message or (not isinstance(statement, DEFINITIONS) and ast.Assert in map(type, ast.walk(statement))):
            cases.add(label, FAILED if message else PASSED, message)
    return cases.verdict() | {"candidate_names": sorted(names.taken)}


def read_source() -> str:
    """Python, or JSON: a list of statements, or a task of MBPP."""
    text = read_text(_source.entry)
    if not _source.entry.lower().endswith(".json"):
        return text
    try:
        given = json.loads(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"{shown(_source.entry)} is not JSON ({error}); mend it") from None
    if isinstance(given, dict) and "test_list" in given:
        given = [*given.get("test_imports", []), given.get("test_setup_code", ""), *given["test_list"]]
    if not isinstance(given, list) or not all(isinstance(statement, str) for statement in given):
        raise ValueError(f"{shown(_source.entry)} holds no asserts; give a list of texts, or a task with `test_list`")
    return "\n".join(statement.strip() for statement in given)


def called_names(statement: ast.stmt) -> list[str]:
    """The outermost first."""
    calls = (node.func for node in ast.walk(statement) if isinstance(node, ast.Call))
    return [function.id for function in calls if isinstance(function, ast.Name)]


def overridden_builtins(statements: list[ast.stmt]) -> set[str]:
    """A built-in is the candidate's only if the asserts call nothing else, as in `assert sum(10, 15) == 6`."""
    calls = [called_names(statement) for statement in statements if isinstance(statement, ast.Assert)]
    only_builtins = all(hasattr(builtins, name) for names in calls for name in names)
    is_bare = all(isinstance(statement, ast.Assert) for statement in statements)
    return {names[0] for names in calls if names} if only_builtins and is_bare else set()


def check(statement: ast.stmt, scope: dict[str, Any]) -> str:
    """What went wrong, or nothing."""

    def value_of(expression: ast.expr) -> Any:
        return eval(compile(ast.Expression(expression), _source.entry, "eval"), scope)

    match statement:
        case ast.Assert(test=ast.Compare(left=left, ops=[ast.Eq()], comparators=[right])):
            got, expected = value_of(left), value_of(right)
            return "" if got == expected else f"{brief(got)} is not {brief(expected)}"
        case ast.Assert(test=test):
            return "" if value_of(test) else "it is false"
    exec(compile(ast.Module([statement], []), _source.entry, "exec"), scope)
    return ""
