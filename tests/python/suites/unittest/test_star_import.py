"""Functions, classes and constants through a star import."""

import unittest

from solution import *


class Tests(unittest.TestCase):
    def test_constants(self):
        self.assertEqual(VERSION, "1.2.0")
        self.assertTrue(all(map(is_prime, PRIMES)))

    def test_class(self):
        self.assertFalse(Stack())

    def test_private_names_stay_out(self):
        self.assertNotIn("_ids", globals())

    def test_module_that_the_solution_imports(self):
        self.assertTrue(math.isnan(mean([])))
