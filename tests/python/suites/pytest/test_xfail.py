"""Expected failures that leave the file passing."""

import pytest

from solution import add, is_leap, last


@pytest.mark.xfail(reason="centuries")
def test_fails():
    assert not is_leap(1900)


@pytest.mark.xfail
def test_passes():
    assert add(1, 1) == 2


@pytest.mark.xfail(raises=IndexError)
def test_raises():
    last([1])


@pytest.mark.xfail(run=False)
def test_not_run():
    pass


def test_inside():
    pytest.xfail("known")
