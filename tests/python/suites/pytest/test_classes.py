"""Test classes, inherited and nested, each test on a new instance."""

from solution import Queue, Stack


class TestStack:
    kind, first = Stack, 2

    def test_pop(self):
        self.seen = True
        assert self.kind([1, 2]).pop() == self.first

    def test_fresh(self):
        assert not hasattr(self, "seen")


class TestQueue(TestStack):
    kind, first = Queue, 1


class TestOuter:
    @staticmethod
    def test_static():
        assert len(Stack("ab")) == 2

    class TestInner:
        def test_contains(self):
            assert 1 in Stack([1])
