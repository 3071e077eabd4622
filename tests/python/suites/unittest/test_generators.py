"""Endless and exhausted generators."""

import itertools
import unittest

from solution import chunks, fibonacci


class Generators(unittest.TestCase):
    def test_endless(self):
        self.assertEqual(list(itertools.islice(fibonacci(), 6)), [0, 1, 1, 2, 3, 5])

    def test_exhausted(self):
        with self.assertRaises(StopIteration):
            next(chunks([], 2))

    def test_is_no_list(self):
        self.assertEqual(chunks([1], 1), [[1]])
