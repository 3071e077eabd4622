"""Stacked tables, on functions and classes."""

import pytest

from solution import add, divide


@pytest.mark.parametrize("a", [1, 2])
@pytest.mark.parametrize("b", [0, 4])
def test_divide(a, b):
    assert divide(a, b) * b == a


@pytest.mark.parametrize("a", ["x", "y"])
class TestText:
    def test_double(self, a):
        assert add(a, a) == a * 2

    @pytest.mark.parametrize("b", ["", "z"])
    def test_prefix(self, a, b):
        assert add(a, b).startswith(a)
