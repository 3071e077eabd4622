"""Setup and teardown by name."""

from solution import Stack

events = []


def setup_module():
    events.append("module")


def setup_function(function):
    events.append(function.__name__)


def test_first():
    assert events == ["module", "test_first"]


class TestStack:
    @classmethod
    def setup_class(cls):
        cls.items = [1]

    def setup_method(self):
        self.stack = Stack(self.items)

    def teardown_method(self, method):
        events.append(method.__name__)

    def test_pop(self):
        assert self.stack.pop() == 1

    def test_again(self):
        assert len(self.stack) == 1 and events[-1] == "test_pop"
