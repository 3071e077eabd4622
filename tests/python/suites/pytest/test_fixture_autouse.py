"""Fixtures that run without being named as arguments."""

import pytest

from solution import Stack

stack = Stack()


@pytest.fixture(autouse=True)
def marker():
    stack.push("auto")
    yield
    while stack:
        stack.pop()


@pytest.fixture
def extra():
    stack.push("extra")


@pytest.mark.usefixtures("extra")
def test_both():
    assert list(stack) == ["extra", "auto"]


class TestOwn:
    @pytest.fixture(autouse=True)
    def prepare(self):
        self.size = len(stack)

    def test_size(self):
        assert self.size == 1
