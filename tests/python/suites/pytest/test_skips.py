"""Each way to skip a test or a class."""

import sys

import pytest

import solution

needs_bonus = pytest.mark.skipif(not hasattr(solution, "bonus"), reason="optional")


@pytest.mark.skip
def test_bare():
    assert False


@needs_bonus
class TestBonus:
    def test_bonus(self):
        solution.bonus()


@pytest.mark.skipif(sys.version_info < (3, 0), reason="too old")
def test_runs():
    assert solution.is_prime(2)


def test_inside():
    pytest.skip("later")


def test_import():
    pytest.importorskip("no_such_package")
