"""Marks and fixtures on a TestCase."""

import unittest

import pytest

from solution import add

EVENTS = []


@pytest.fixture(scope="module", autouse=True)
def first():
    EVENTS.append("module")


@pytest.fixture
def spoils():
    raise RuntimeError


class Marked(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        EVENTS.append("class")

    @pytest.fixture(autouse=True)
    def prepare(self):
        self.number = 2

    def test_fixtures(self):
        self.assertEqual((EVENTS, add(self.number, 1)), (["module", "class"], 3))

    @pytest.mark.skip(reason="not yet")
    def test_skip(self):
        self.fail()

    def test_skips_itself(self):
        pytest.skip("not here")

    @pytest.mark.usefixtures("spoils")
    def test_uses(self):
        pass

    @pytest.mark.xfail
    def test_xfail(self):
        self.assertEqual(add(1, 1), 3)

    @pytest.mark.xfail(strict=True)
    def test_xfail_strict(self):
        pass


@pytest.mark.skipif("sys.maxsize > 1")
class Skipped(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        raise RuntimeError

    def test_never(self):
        pass
