"""Teardown runs in reverse, even after a failure."""

import pytest

from solution import Stack

events = []


@pytest.fixture
def stack():
    yield Stack()
    events.append("stack")


@pytest.fixture
def filled(stack, request):
    stack.push(1)
    request.addfinalizer(lambda: events.append("filled"))
    return stack


def test_fails(filled):
    assert filled.pop() == 2


def test_torn_down():
    assert events == ["filled", "stack"]
