"""Tables of cases, with some rows wrong."""

import pytest

from solution import add, is_leap, is_prime


@pytest.mark.parametrize("a,b,total", [(1, 2, 3), (-1, 1, 0), (0.5, 0.25, 0.75)])
def test_add(a, b, total):
    assert add(a, b) == total


@pytest.mark.parametrize(("year", "leap"), [(2024, True), (1900, False)])
def test_leap(year, leap):
    assert is_leap(year) is leap


@pytest.mark.parametrize("n", range(2, 6))
def test_prime(n):
    assert is_prime(n)
