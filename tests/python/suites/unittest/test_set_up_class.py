"""State that a class's tests share, in alphabetical order."""

import unittest

from solution import Account


class SharedAccount(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.account = Account(10)

    @classmethod
    def tearDownClass(cls):
        cls.account.withdraw(12)

    def test_2_withdraw(self):
        self.account.withdraw(3)
        self.assertEqual(self.account.balance, 12)

    def test_1_deposit(self):
        self.account.deposit(5)
        self.assertEqual(self.account.balance, 15)
