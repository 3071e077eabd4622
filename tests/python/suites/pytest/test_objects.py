"""Closures, context managers, generators and dataclasses."""

from solution import Point, Stack, chunks, midpoint, multiplier, pushed


def test_closure():
    assert list(map(multiplier(3), [1, 2])) == [3, 6]


def test_context_manager():
    stack = Stack()
    with pushed(stack, 1) as inner:
        assert inner is stack and len(stack) == 1
    assert not stack


def test_unpacking():
    first, second = chunks("abc", 2)
    assert (first, second) == ("ab", "c")


def test_dataclass():
    point = midpoint(Point(0, 0), Point(2, 2))
    assert isinstance(point, Point) and point.x == 1
