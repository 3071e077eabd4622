"""Tolerances, infinity and nan."""

import math

import pytest

from solution import add, divide, mean


def test_default():
    assert add(0.1, 0.2) == pytest.approx(0.3)
    assert pytest.approx(0) == add(1e-13, 0)
    assert add(1, 1e-5) != pytest.approx(1)


def test_tolerances():
    assert divide(22, 7) == pytest.approx(math.pi, rel=1e-3)
    assert divide(1, 3) == pytest.approx(0.33, abs=0.01)


def test_abs_turns_off_rel():
    assert add(1e9, 1) == pytest.approx(1e9, abs=0.1)


def test_nan():
    assert mean([]) == pytest.approx(math.nan)


def test_nan_ok():
    assert mean([]) == pytest.approx(math.nan, nan_ok=True)


def test_infinity():
    assert add(math.inf, 1) == pytest.approx(math.inf)
    assert add(1e308, 1) != pytest.approx(math.inf)
