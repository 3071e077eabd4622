"""The candidate that every file in the corpus tests. What is marked as wrong is wrong on purpose."""

import math
import warnings
from collections import Counter, namedtuple
from contextlib import contextmanager
from dataclasses import dataclass
from enum import Enum

VERSION = "1.2.0"
PRIMES = (2, 3, 5, 7)
Bounds = namedtuple("Bounds", "low high")
_ids = []


def add(a, b):
    return a + b


def divide(a, b):
    return a / b


def mean(xs):
    return sum(xs) / len(xs) if xs else math.nan


def median(xs):
    return sorted(xs)[len(xs) // 2]  # Wrong for even lengths.


def is_leap(year):
    return year % 4 == 0  # Wrong for centuries.


def is_prime(n):
    return n > 1 and all(n % d for d in range(2, math.isqrt(n) + 1))


def factorial(n):
    if not isinstance(n, int):
        raise TypeError("n must be an integer")
    if n < 0:
        raise ValueError(f"negative input: {n}")
    return math.prod(range(1, n + 1))


def slugify(text, *, separator="-"):
    return separator.join(text.lower().split())


def unique(xs):
    return sorted(set(xs))  # Wrong: it loses the order.


def last(xs):
    return xs[len(xs)]  # Wrong: off by one.


def find(xs, x):
    return xs.index(x) if x in xs else None


def sort_in_place(xs):
    xs.sort()


def word_counts(text):
    return Counter(text.split())


def normalize(xs):
    return [x / sum(xs) for x in xs]


def shares(counts):
    return dict(zip(counts, normalize(counts.values()), strict=True))


def bounds(xs):
    return Bounds(min(xs), max(xs))


def fibonacci():
    a, b = 0, 1
    while True:
        yield a
        a, b = b, a + b


def chunks(xs, size):
    return (xs[i : i + size] for i in range(0, len(xs), size))


def multiplier(factor):
    return lambda x: x * factor


def next_id():
    _ids.append(len(_ids) + 1)
    return _ids[-1]


def parse_settings(text):
    return dict(line.split("=") for line in text.splitlines())


def greet(name):
    print(f"Hello, {name}!")


def plus(a, b):
    warnings.warn("use add", DeprecationWarning, stacklevel=2)
    return a + b


def transpose(rows):
    raise NotImplementedError


@contextmanager
def pushed(stack, item):
    stack.push(item)
    try:
        yield stack
    finally:
        stack.pop()


class Color(Enum):
    RED = 1
    GREEN = 2


def opposite(color):
    return Color.GREEN if color is Color.RED else Color.RED


@dataclass
class Point:
    x: float
    y: float


def midpoint(a, b):
    return Point((a.x + b.x) / 2, (a.y + b.y) / 2)


class Stack:
    def __init__(self, items=()):
        self.items = list(items)

    def push(self, item):
        self.items.append(item)

    def pop(self):
        if not self.items:
            raise IndexError("pop from empty stack")
        return self.items.pop()

    def __len__(self):
        return len(self.items)

    def __iter__(self):
        return reversed(self.items)

    def __repr__(self):
        return f"Stack({self.items})"


class Queue(Stack):
    """Wrong: the last in is the first out."""


class InsufficientFunds(ValueError):
    def __init__(self, missing):
        super().__init__(f"short by {missing}")
        self.missing = missing


class Account:
    CURRENCY = "EUR"

    def __init__(self, balance=0):
        self.balance = balance

    @classmethod
    def from_text(cls, text):
        return cls(int(text))

    @property
    def empty(self):
        return self.balance == 0

    def deposit(self, amount):
        self.balance += amount  # Wrong: it takes negative amounts.

    def withdraw(self, amount):
        if amount > self.balance:
            raise InsufficientFunds(amount - self.balance)
        self.balance -= amount
