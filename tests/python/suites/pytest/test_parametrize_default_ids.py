"""Names that pytest makes up for values of many types."""

import pytest

import solution


@pytest.mark.parametrize("value", [None, True, 1e-9, "", "é\n", b"\xff", [1], {"a": 1}, (1, 2), 2j, int])
def test_values(value):
    assert solution.find([value], value) == 0


@pytest.mark.parametrize("value", [1, 1, "a", "a"])
def test_duplicates(value):
    assert solution.unique([value, value]) == [value]


@pytest.mark.parametrize("function", [solution.mean, solution.median])
def test_functions(function):
    assert function([1, 2, 3]) == 2


@pytest.mark.parametrize("value", [])
def test_empty(value):
    assert False
