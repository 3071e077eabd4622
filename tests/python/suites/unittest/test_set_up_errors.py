"""Errors in setUp, and in both a test and its tearDown."""

import unittest

import solution


class Before(unittest.TestCase):
    def setUp(self):
        self.value = solution.last([1])

    def test_value(self):
        self.assertEqual(self.value, 1)


class After(unittest.TestCase):
    def tearDown(self):
        solution.divide(1, 0)

    def test_fails_twice(self):
        self.fail("first")
