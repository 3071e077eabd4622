"""Tests that are themselves wrong, and things that are not tests."""

import sys
import unittest

import solution


def test_function_is_ignored():
    assert False


class Mistakes(unittest.TestCase):
    def check_is_ignored(self):
        self.fail()

    def testCamelCase(self):
        assert solution.add(1, 1) == 2

    def test_missing_name(self):
        solution.subtract(1, 1)

    def test_too_few_arguments(self):
        solution.add(1)

    def test_exits(self):
        sys.exit(0)
