"""What counts as a test, and what does not."""

from solution import add

test_data = [1, 2]


def check_is_ignored():
    assert False


def testsum():
    assert add(*test_data) == 3


def test_default(n=2):
    assert add(n, n) == 4


class Helper:
    def test_ignored(self):
        assert False


class TestWithInit:
    def __init__(self):
        self.n = 1

    def test_ignored(self):
        assert False
