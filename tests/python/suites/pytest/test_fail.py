"""Explicit failures, and a mark of the file's own."""

import pytest

from solution import Account


@pytest.mark.slow
def test_allowed():
    try:
        Account(5).withdraw(5)
    except ValueError as error:
        pytest.fail(f"refused: {error}")


def test_fail_is_no_ordinary_exception():
    try:
        Account().deposit(-1)
        pytest.fail("took a negative amount")
    except Exception:
        pass
