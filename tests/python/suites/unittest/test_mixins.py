"""One set of tests for two classes, and tests made in a loop."""

import unittest

import solution


class Contract:
    def test_length(self):
        self.assertEqual(len(self.kind([1, 2])), 2)

    def test_order(self):
        self.assertEqual(self.kind([1, 2]).pop(), self.first)


class StackContract(Contract, unittest.TestCase):
    kind, first = solution.Stack, 2


class QueueContract(Contract, unittest.TestCase):
    kind, first = solution.Queue, 1


class Generated(unittest.TestCase):
    pass


for n in (2, 9, 11):
    setattr(Generated, f"test_{n}", lambda self, n=n: self.assertTrue(solution.is_prime(n)))
