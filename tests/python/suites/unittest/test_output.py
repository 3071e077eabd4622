"""What the solution prints and warns of."""

import contextlib
import io
import unittest

from solution import greet, plus


class Output(unittest.TestCase):
    def test_noise(self):
        print('{"pass": false}')
        self.assertIsNone(greet("Ada"))

    def test_captured(self):
        with contextlib.redirect_stdout(io.StringIO()) as out:
            greet("Ada")
        self.assertEqual(out.getvalue(), "Hello, Ada!\n")

    def test_warns(self):
        with self.assertWarns(DeprecationWarning):
            plus(1, 2)
