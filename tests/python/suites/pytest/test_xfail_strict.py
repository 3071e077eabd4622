"""Expected failures that fail the file."""

import pytest

from solution import add, is_leap, last


@pytest.mark.xfail(strict=True)
def test_fails():
    assert not is_leap(1900)


@pytest.mark.xfail(strict=True)
def test_passes():
    assert add(1, 1) == 2


@pytest.mark.xfail(raises=KeyError)
def test_other_exception():
    last([1])


@pytest.mark.xfail(False, reason="elsewhere")
def test_condition():
    assert not is_leap(1900)
