"""What a caught exception says about itself."""

import pytest

import solution


def test_value():
    with pytest.raises(IndexError) as excinfo:
        solution.Stack().pop()
    assert str(excinfo.value) == "pop from empty stack"
    assert excinfo.value.args == ("pop from empty stack",)
    assert excinfo.match("empty")


def test_type():
    with pytest.raises(ValueError) as excinfo:
        solution.factorial(-1)
    assert excinfo.type is ValueError


def test_own_class():
    with pytest.raises(solution.InsufficientFunds) as excinfo:
        solution.Account(1).withdraw(3)
    assert excinfo.typename == "InsufficientFunds"
    assert excinfo.value.missing == 2
