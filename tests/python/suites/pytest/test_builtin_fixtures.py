"""Captured output, patches and warnings."""

import os

import pytest

import solution


def test_capsys(capsys):
    solution.greet("Ada")
    assert capsys.readouterr().out == "Hello, Ada!\n"


def test_environment(monkeypatch):
    monkeypatch.setenv("TITLE", "A b")
    assert solution.slugify(os.environ["TITLE"]) == "a-b"


def test_patched_solution(monkeypatch):
    monkeypatch.setattr(solution, "normalize", lambda xs: [7])
    assert solution.shares({"a": 1}) == {"a": 7}


def test_warns():
    with pytest.warns(DeprecationWarning, match="use add"):
        solution.plus(1, 2)
