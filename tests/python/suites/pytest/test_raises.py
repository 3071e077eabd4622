"""The forms of raises that pass and fail."""

import pytest

from solution import divide, factorial


def test_base_class():
    with pytest.raises(ArithmeticError):
        divide(1, 0)


def test_match():
    with pytest.raises((KeyError, ValueError), match=r"input: -\d$"):
        factorial(-1)


def test_callable():
    pytest.raises(TypeError, factorial, 1.5)


def test_other_message():
    with pytest.raises(ValueError, match="positive"):
        factorial(-1)


def test_other_type():
    with pytest.raises(TypeError):
        factorial(-1)


def test_nothing_raised():
    with pytest.raises(Exception):
        factorial(1)
