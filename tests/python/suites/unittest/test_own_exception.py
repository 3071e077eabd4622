"""An exception class that the solution defines."""

import unittest

from solution import Account, InsufficientFunds


class Overdraft(unittest.TestCase):
    def test_type(self):
        self.assertRaises(InsufficientFunds, Account().withdraw, 1)

    def test_base(self):
        self.assertTrue(issubclass(InsufficientFunds, ValueError))
        self.assertRaises(ValueError, Account().withdraw, 1)

    def test_attribute(self):
        with self.assertRaises(InsufficientFunds) as caught:
            Account(2).withdraw(5)
        self.assertEqual(caught.exception.missing, 3)
