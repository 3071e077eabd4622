"""A fresh object for each test, and cleanups."""

import unittest

from solution import Stack


class StackTest(unittest.TestCase):
    def setUp(self):
        self.stack = Stack([1])
        self.addCleanup(self.stack.push, 0)

    def tearDown(self):
        self.assertLess(len(self.stack), 3)

    def test_push(self):
        self.stack.push(2)
        self.assertEqual(list(self.stack), [2, 1])

    def test_pop(self):
        self.assertEqual(self.stack.pop(), 1)
        self.assertEqual(repr(self.stack), "Stack([])")

    def test_fails_in_tear_down(self):
        self.stack.push(2)
        self.stack.push(3)
