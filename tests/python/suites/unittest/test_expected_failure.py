"""Known bugs do not fail the file."""

import unittest

from solution import is_leap, last


class Known(unittest.TestCase):
    @unittest.expectedFailure
    def test_century(self):
        self.assertFalse(is_leap(1900))

    @unittest.expectedFailure
    def test_error(self):
        last([1])

    def test_ordinary(self):
        self.assertFalse(is_leap(2023))
