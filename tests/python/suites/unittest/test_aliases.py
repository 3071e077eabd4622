"""Aliased imports, and an import inside a test."""

from unittest import TestCase as Case

import solution as sol
from solution import slugify as slug


class Aliases(Case):
    def test_module(self):
        self.assertEqual(sol.factorial(n=5), 120)

    def test_function(self):
        self.assertEqual(slug("A b", separator="_"), "a_b")

    def test_late(self):
        from solution import add

        self.assertEqual(add([1], [2]), [1, 2])
