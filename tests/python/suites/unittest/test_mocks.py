"""Mocks and temporary files on the side of the tests."""

import random
import tempfile
import unittest
from pathlib import Path
from unittest import mock

import solution


class Mocks(unittest.TestCase):
    @mock.patch("random.randint", return_value=4)
    def test_patched(self, randint):
        self.assertEqual(solution.factorial(random.randint(1, 9)), 24)
        randint.assert_called_once_with(1, 9)

    def test_file(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "settings")
            path.write_text("a=1")
            self.assertEqual(solution.parse_settings(path.read_text()), {"a": "1"})
