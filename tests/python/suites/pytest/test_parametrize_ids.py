"""Names that the file gives to cases."""

import pytest

from solution import factorial, median


@pytest.mark.parametrize("xs, middle", [([1], 1), ([1, 3], 2)], ids=["one item", "two items"])
def test_list(xs, middle):
    assert median(xs) == middle


@pytest.mark.parametrize("n, result", [(0, 1), (4, 24)], ids=lambda v: f"n{v}" if v < 10 else None)
def test_function(n, result):
    assert factorial(n) == result


@pytest.mark.parametrize("n", [pytest.param(0, id="zero"), 1])
def test_param(n):
    assert factorial(n) == 1
