"""Passes, failures and errors in one class."""

import unittest

from solution import last, median, transpose


class TestLists(unittest.TestCase):
    def test_odd(self):
        self.assertEqual(median([3, 1, 2]), 2)

    def test_even(self):
        self.assertEqual(median([1, 2, 3, 4]), 2.5, "should average the middle two")

    def test_last(self):
        self.assertEqual(last([1]), 1)

    def test_transpose(self):
        self.assertEqual(transpose([[1, 2]]), [[1], [2]])
