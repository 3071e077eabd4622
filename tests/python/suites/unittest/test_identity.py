"""None, identity and types."""

import unittest

from solution import Color, Queue, Stack, find, opposite


class Identity(unittest.TestCase):
    def test_none(self):
        self.assertIsNone(find([1], 2))
        self.assertIsNotNone(find([1], 1))

    def test_instance(self):
        self.assertIsInstance(Stack(), Stack)
        self.assertNotIsInstance(Stack(), Queue)

    def test_subclass(self):
        self.assertIsInstance(Queue(), Stack)

    def test_enum(self):
        self.assertIs(opposite(Color.RED), Color.GREEN)
