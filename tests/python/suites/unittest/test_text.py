"""The asserts for text."""

import unittest

from solution import slugify


class Text(unittest.TestCase):
    maxDiff = None

    def test_regex(self):
        """A docstring does not rename a test."""
        self.assertRegex(slugify("Hello World"), r"^[a-z-]+$")
        self.assertNotRegex(slugify(" a "), r"\s")

    def test_größe(self):
        self.assertIn("größe", slugify("Die GRÖßE 🙂"))

    def test_lines(self):
        self.assertMultiLineEqual(slugify("a b", separator="\n"), "a\nb\n")
