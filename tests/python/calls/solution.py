"""Right and wrong code, for the checks in evaluate.py."""

import collections
import enum
import json
import re
from dataclasses import dataclass

LIMIT = 10**9 + 7
TABLE = {"a": (1, 2)}


class ListNode:
    def __init__(self, val, next=None):
        self.val, self.next = val, next


@dataclass(frozen=True)
class Point:
    x: int
    y: int


class Colour(enum.Enum):
    RED = 1


Pair = collections.namedtuple("Pair", "low high")


class Overdrawn(ValueError):
    pass


class LRUCache(collections.OrderedDict):
    def __init__(self, capacity):
        self.capacity = capacity

    def get(self, key):
        if key not in self:
            return -1
        self.move_to_end(key)
        return self[key]

    def put(self, key, value):
        self[key] = value
        self.move_to_end(key)
        if len(self) > self.capacity:
            self.popitem(last=False)


class Solution:
    def twice(self, x, *, times=2):
        return x * times

    def itself(self):
        return self

    @staticmethod
    def answer():
        return 42


def sort_in_place(xs):
    xs.sort()


def sorted_but_mutating(xs):
    xs.sort()
    return list(xs)


def uncopied(xs):
    return xs


def aliased_grid(n):
    return [[0] * n] * n


def grid(n):
    return [[0] * n for _ in range(n)]


def set_corner(rows):
    rows[0][0] = 1


def append_then_raise(xs):
    xs.append(1)
    raise KeyError("k", 2)


def count(items):
    return collections.Counter(items)


def neighbours(graph, node):
    return graph[node]


def withdraw(amount):
    raise Overdrawn(f"{amount} is too much")


def reverse(head):
    previous = None
    while head:
        head.next, previous, head = previous, head, head.next
    return previous


def chain(length):
    head = None
    for value in range(length):
        head = ListNode(value, head)
    return head


def squares():
    n = 0
    while True:
        yield n * n
        n += 1


def few():
    yield from "ab"


def make(name):
    return {"points": {Point(1, 2)}, "colour": Colour.RED, "pair": Pair(1, 2), "adder": lambda x: x + 1}[name]


@dataclass(frozen=True)
class Vector:
    x: int

    def __add__(self, other):
        return Vector(self.x + other.x)

    def norm(self):
        return abs(self.x)


class Suit(enum.Enum):
    CLUBS = 1


class Transaction:
    def __enter__(self):
        return self

    def __exit__(self, kind, error, traceback):
        self.ending = kind.__name__ if kind else "commit"


class Ambiguous(KeyError, ValueError):
    def __init__(self):
        self.code = 7


def raise_ambiguous():
    raise Ambiguous


def parse(text):
    return json.loads(text)


def is_clubs(suit):
    return suit is Suit.CLUBS


def widen(pair):
    return pair._replace(high=9)


def match(text):
    return re.match("a+", text)
