"""Subtests that pass, fail and raise."""

import unittest

from solution import divide, is_leap, is_prime


class Tables(unittest.TestCase):
    def test_primes(self):
        for n in (2, 13, 97):
            with self.subTest(n=n):
                self.assertTrue(is_prime(n))

    def test_leap_years(self):
        for year, leap in [(1900, False), (2100, False), (2024, True)]:
            with self.subTest(f"year {year}"):
                self.assertIs(is_leap(year), leap)

    def test_nested(self):
        for a in (1, 2):
            with self.subTest(a=a):
                for b in (0, 1):
                    with self.subTest(b=b):
                        self.assertEqual(divide(a, b), a)
