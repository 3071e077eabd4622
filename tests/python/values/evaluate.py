"""Sends seeded random values to the candidate, and checks the copies that it makes and returns."""

import datetime
import random
import struct
from collections import Counter, OrderedDict, deque
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction

import wasmeval


@dataclass
class Box:
    inside: object


def text():
    return "".join(random.choices('a$"\\\n\0é€😀\ud83d\ude00\x7f', k=random.randrange(5)))


def scalar():
    return random.choice(
        [
            lambda: random.choice([None, True, False, ..., -0.0, float("inf"), float("nan"), -(2**63), 2**63]),
            lambda: random.getrandbits(random.choice([3, 31, 59, 63, 64, 20000])) * random.choice([1, -1]),
            lambda: struct.unpack("d", random.randbytes(8))[0],
            text,
            lambda: random.randbytes(random.randrange(5)),
            lambda: complex(random.random(), -0.0),
            lambda: Fraction(random.getrandbits(80), 7),
            lambda: Decimal(random.randrange(-999, 999)).scaleb(random.randrange(-30, 30)),
            lambda: range(random.randrange(9), 99, 3),
            lambda: datetime.datetime(2020, 1, 1) + datetime.timedelta(seconds=random.random() * 1e9),
        ]
    )()


def key():
    return random.choice([text, lambda: random.randrange(9), lambda: (text(), 1), lambda: frozenset([text()])])()


def value(depth, made):
    """Mutable values are collected in `made`, and now and then one is used again."""
    if made and random.random() < 0.1:
        return random.choice(made)
    if depth == 0 or random.random() < 0.2:
        return scalar()
    kind = random.choice([list, tuple, dict, OrderedDict, deque, set, Counter, bytearray, Box])
    count = random.randrange(4)
    if kind is tuple:
        return tuple(value(depth - 1, made) for _ in range(count))
    new = Box(None) if kind is Box else kind()
    made.append(new)
    if kind is Box:
        new.inside = value(depth - 1, made)
    elif kind in (list, deque):
        new.extend([value(depth - 1, made) for _ in range(count)])
    elif kind is bytearray:
        new.extend(random.randbytes(count))
    elif kind in (set, Counter):
        new.update(key() for _ in range(count))
    else:
        new.update([(key(), value(depth - 1, made)) for _ in range(count)])
    return new


def shape(item, seen):
    """Equal for two values only if their types, contents and aliasing are."""
    kind = type(item)
    if kind in (list, dict, OrderedDict, deque, set, Counter, bytearray, Box):
        if id(item) in seen:
            return "again", seen[id(item)]
        seen[id(item)] = len(seen)
    if kind in (list, tuple, deque):
        return kind, [shape(inner, seen) for inner in item]
    if isinstance(item, dict):
        return kind, [(name, shape(inner, seen)) for name, inner in item.items()]
    if kind is Box:
        return kind, shape(item.inside, seen)
    if kind is float:
        return struct.pack("d", item)
    return kind, item if kind in (int, set, frozenset) else repr(item)


def evaluate(candidate):
    for case in range(wasmeval.params["cases"]):
        sent = value(4, [])
        for _ in range(random.choice([0, 0, 0, 150])):
            sent = [sent]
        before = shape(sent, {})
        # Kept in one call and returned by the next, so that it really is decoded and encoded twice.
        candidate.keep(sent)
        if shape(candidate.kept(), {}) != before or shape(sent, {}) != before:
            return {"pass": False, "feedback": f"case {case}: {before}"}
    return True
