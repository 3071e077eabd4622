"""Passing tests through a plain import, with the usual main guard."""

import unittest

import solution


class TestAdd(unittest.TestCase):
    def test_numbers(self):
        self.assertEqual(solution.add(2, 3), 5)

    def test_text(self):
        self.assertNotEqual(solution.add("a", "b"), "ba")

    def test_big(self):
        self.assertEqual(solution.add(10**30, 1), 10**30 + 1)


if __name__ == "__main__":
    unittest.main()
