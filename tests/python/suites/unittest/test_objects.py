"""Attributes, properties, class methods and dataclasses."""

import unittest

from solution import Account, Point, midpoint


class Objects(unittest.TestCase):
    def test_class_members(self):
        self.assertEqual(Account.CURRENCY, "EUR")
        self.assertEqual(Account.from_text("7").balance, 7)

    def test_assignment(self):
        account = Account()
        self.assertTrue(account.empty)
        account.balance = 4
        self.assertFalse(account.empty)

    def test_read_only(self):
        with self.assertRaises(AttributeError):
            Account().empty = False

    def test_dataclass(self):
        self.assertEqual(midpoint(Point(0, 0), Point(x=2, y=4)), Point(1, 2))
