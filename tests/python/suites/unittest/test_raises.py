"""The forms of assertRaises, with built-in exceptions."""

import unittest

from solution import divide, factorial


class Raises(unittest.TestCase):
    def test_callable(self):
        self.assertRaises(ZeroDivisionError, divide, 1, 0)

    def test_regex(self):
        with self.assertRaisesRegex(ValueError, r"^negative input: -\d$"):
            factorial(-1)

    def test_message(self):
        with self.assertRaises((TypeError, KeyError)) as caught:
            factorial("3")
        self.assertEqual(str(caught.exception), "n must be an integer")

    def test_nothing_raised(self):
        with self.assertRaises(Exception):
            factorial(1)

    def test_other_type(self):
        with self.assertRaises(TypeError):
            factorial(-1)
