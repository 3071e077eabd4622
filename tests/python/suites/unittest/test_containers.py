"""The asserts for lists, tuples, sets and dicts."""

import unittest

from solution import bounds, unique, word_counts


class Containers(unittest.TestCase):
    def test_any_order(self):
        self.assertCountEqual(unique([2, 1, 2]), [2, 1])
        self.assertSetEqual(set(unique("aba")), {"a", "b"})

    def test_order(self):
        self.assertListEqual(unique([2, 1, 2]), [2, 1])

    def test_dict(self):
        self.assertDictEqual(word_counts("a b a"), {"a": 2, "b": 1})
        self.assertEqual(word_counts("a")["z"], 0)

    def test_tuple(self):
        self.assertTupleEqual(bounds([2, 1]), (1, 2))
        self.assertSequenceEqual(bounds([2, 1]), [1, 2])
        self.assertEqual(bounds([2, 1]).high, 2)
