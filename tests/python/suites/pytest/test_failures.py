"""Passes, failures and errors."""

from solution import last, median, transpose


def test_odd():
    assert median([3, 1, 2]) == 2


def test_even():
    assert median([1, 2, 3, 4]) == 2.5, "should average the middle two"


def test_last():
    assert last([1]) == 1


def test_transpose():
    assert transpose([[1, 2]]) == [[1], [2]]
