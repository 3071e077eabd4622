"""Each way to skip a test or a class."""

import sys
import unittest

import solution


class Some(unittest.TestCase):
    @unittest.skip("not written")
    def test_always(self):
        solution.transpose([])

    @unittest.skipIf(sys.version_info < (3, 0), "too old")
    def test_runs(self):
        self.assertTrue(solution.is_leap(2000))

    @unittest.skipUnless(hasattr(solution, "bonus"), "optional")
    def test_bonus(self):
        solution.bonus()

    def test_inside(self):
        self.skipTest("later")


@unittest.skip("whole class")
class Others(unittest.TestCase):
    def test_one(self):
        self.fail()
