"""A unittest class among plain functions."""

import unittest

from solution import is_leap


def test_plain():
    assert is_leap(2024)


class LeapYears(unittest.TestCase):
    def setUp(self):
        self.century = 1900

    def test_ordinary(self):
        self.assertFalse(is_leap(self.century + 1))

    def test_century(self):
        self.assertFalse(is_leap(self.century))
