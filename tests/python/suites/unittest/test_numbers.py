"""Approximate equality and order."""

import unittest
from decimal import Decimal
from fractions import Fraction

from solution import add, divide, mean


class Numbers(unittest.TestCase):
    def test_almost(self):
        self.assertAlmostEqual(add(0.1, 0.2), 0.3)
        self.assertAlmostEqual(divide(22, 7), 3.14, places=2)
        self.assertNotAlmostEqual(mean([1, 2]), 1, delta=0.1)

    def test_exact(self):
        self.assertEqual(add(0.1, 0.2), 0.3)

    def test_order(self):
        self.assertGreater(mean([1, 2]), 1)
        self.assertLessEqual(mean([1, 2]), 1.5)

    def test_other_types(self):
        self.assertEqual(divide(Fraction(1), 3), Fraction(1, 3))
        self.assertEqual(add(Decimal("0.1"), Decimal("0.2")), Decimal("0.3"))
