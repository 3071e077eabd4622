"""Module fixtures, and state that the solution keeps."""

import unittest

from solution import next_id

ids = []


def setUpModule():
    ids.append(next_id())


def tearDownModule():
    ids.clear()


class Ids(unittest.TestCase):
    def test_first(self):
        self.assertEqual(ids, [1])

    def test_second(self):
        self.assertEqual(next_id(), 2)
