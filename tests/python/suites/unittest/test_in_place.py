"""Arguments that change, and arguments that must not."""

import random
import unittest

from solution import sort_in_place, unique


class InPlace(unittest.TestCase):
    def test_sorts(self):
        xs = random.Random(1).sample(range(50), 50)
        self.assertIsNone(sort_in_place(xs))
        self.assertEqual(xs, list(range(50)))

    def test_leaves_alone(self):
        xs = [2, 1, 2]
        self.assertIsNot(unique(xs), xs)
        self.assertEqual(xs, [2, 1, 2])
