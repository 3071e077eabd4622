"""Fails at import, since the solution lacks a name."""

import unittest

from solution import subtract


class Subtract(unittest.TestCase):
    def test_subtract(self):
        self.assertEqual(subtract(2, 1), 1)
