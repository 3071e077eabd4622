"""Fails at import, since the solution raises there."""

import solution


def test_add():
    assert solution.add(1, 1) == 2


EXPECTED = solution.last([1, 2])
