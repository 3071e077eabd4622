"""A mark that skips the whole file."""

import pytest

import solution

pytestmark = pytest.mark.skipif(solution.VERSION < "2", reason="needs version 2")


def test_transpose():
    assert solution.transpose([]) == []
