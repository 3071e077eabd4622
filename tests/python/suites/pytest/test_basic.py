"""Bare functions that pass, in a file that does not import pytest."""

import solution


def test_numbers():
    assert solution.add(2, 3) == 5


def test_keywords():
    assert solution.slugify("A b", separator="_") == "a_b"


def test_absent():
    assert solution.find([1], 2) is None
