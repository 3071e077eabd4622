"""A star import, aliases and a main guard."""

import pytest as pt

import solution as sol
from solution import *


def test_constants():
    assert VERSION == sol.VERSION
    assert all(is_prime(p) for p in PRIMES)


def test_exception():
    with pt.raises(InsufficientFunds):
        Account().withdraw(1)


if __name__ == "__main__":
    pt.main([__file__])
