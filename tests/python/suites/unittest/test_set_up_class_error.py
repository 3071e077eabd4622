"""One class cannot be set up, and the next still runs."""

import unittest

import solution


class Broken(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.columns = solution.transpose([[1]])

    def test_columns(self):
        self.assertEqual(self.columns, [[1]])


class Working(unittest.TestCase):
    def test_add(self):
        self.assertEqual(solution.add(1, 1), 2)
