"""Rows that are skipped, expected to fail, or expected to raise."""

from contextlib import nullcontext

import pytest

from solution import factorial, is_leap


@pytest.mark.parametrize(
    "year",
    [
        2023,
        pytest.param(1900, marks=pytest.mark.xfail),
        pytest.param(0, marks=[pytest.mark.skip(reason="no such year")], id="zero"),
    ],
)
def test_common(year):
    assert not is_leap(year)


@pytest.mark.parametrize("n, outcome", [(1, nullcontext()), (-1, pytest.raises(ValueError))])
def test_outcome(n, outcome):
    with outcome:
        factorial(n)
