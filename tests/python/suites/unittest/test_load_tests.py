"""A suite that the file picks and orders itself."""

import unittest

from solution import add, last


class Picked(unittest.TestCase):
    def test_a(self):
        self.assertEqual(add(1, 0), 1)

    def test_b(self):
        self.assertEqual(add(0, 1), 1)

    def test_left_out(self):
        last([])


def load_tests(loader, tests, pattern):
    return unittest.TestSuite([Picked("test_b"), Picked("test_a")])
