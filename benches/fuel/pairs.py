"""With no arguments, lists the pairs. With a pair's name and a number of rounds, measures it.

A pair does its set-up, which is not measured, and returns its two sides. In the sandbox the clock counts fuel.
"""

import gc
import heapq
import math
import random
import sys
import time
import zlib
from collections import Counter, deque
from collections.abc import Callable

Sides = tuple[Callable[[], object], Callable[[], object]]
Pair = Callable[[], Sides]

PAIRS: dict[str, tuple[str, Pair]] = {}


def pair(name: str, kind: str) -> Callable[[Pair], Pair]:
    def register(function: Pair) -> Pair:
        PAIRS[name] = (kind, function)
        return function

    return register


def numbers(count: int, bound: int) -> list[int]:
    draw = random.Random(count).random
    return [int(draw() * bound) for _ in range(count)]


def words(count: int) -> list[str]:
    return [f"word{number}" for number in numbers(count, 5000)]


@pair("set for a list", "algorithm")
def set_lookup() -> Sides:
    table, keys = numbers(500, 5000), numbers(6000, 5000)

    def after() -> int:
        members = set(table)
        return sum(key in members for key in keys)

    return lambda: sum(key in table for key in keys), after


@pair("heap for a full sort", "algorithm")
def heap() -> Sides:
    values = numbers(150_000, 10**9)
    return lambda: sorted(values)[:10], lambda: heapq.nsmallest(10, values)


@pair("deque for a list as a queue", "algorithm")
def queue() -> Sides:
    values = numbers(20_000, 1000)

    def before() -> list[int]:
        waiting = list(values)
        return [waiting.pop(0) for _ in values]

    def after() -> list[int]:
        waiting = deque(values)
        return [waiting.popleft() for _ in values]

    return before, after


@pair("hoist an invariant", "less work")
def hoist() -> Sides:
    values, angle = numbers(200_000, 1000), 0.5

    def after() -> int:
        limit = 1000 * math.cos(angle)
        return sum(value < limit for value in values)

    return lambda: sum(value < 1000 * math.cos(angle) for value in values), after


@pair("stop at the first match", "less work")
def early_exit() -> Sides:
    table, keys = numbers(200, 100), numbers(5000, 100)
    return (
        lambda: sum(len([entry for entry in table if entry == key]) > 0 for key in keys),
        lambda: sum(any(entry == key for entry in table) for key in keys),
    )


@pair("join for +=", "allocation")
def join() -> Sides:
    parts = words(200_000)

    def before() -> str:
        text = ""
        for part in parts:
            text += part
        return text

    return before, lambda: "".join(parts)


@pair("generator for a list", "allocation")
def generator() -> Sides:
    values = numbers(300_000, 1000)
    return lambda: max([value * value for value in values]), lambda: max(value * value for value in values)


@pair("slots", "allocation")
def slots() -> Sides:
    class Plain:
        def __init__(self, x: int, y: int) -> None:
            self.x, self.y = x, y

    class Slotted:
        __slots__ = ("x", "y")

        def __init__(self, x: int, y: int) -> None:
            self.x, self.y = x, y

    values = numbers(100_000, 1000)
    return (
        lambda: sum(point.x + point.y for point in [Plain(value, 1) for value in values]),
        lambda: sum(point.x + point.y for point in [Slotted(value, 1) for value in values]),
    )


@pair("Counter for a loop", "library call")
def counter() -> Sides:
    text = words(200_000)

    def before() -> int:
        counts: dict[str, int] = {}
        for word in text:
            counts[word] = counts.get(word, 0) + 1
        return max(counts.values())

    return before, lambda: max(Counter(text).values())


@pair("sum for a loop", "library call")
def builtin_sum() -> Sides:
    values = numbers(500_000, 1000)

    def before() -> int:
        total = 0
        for value in values:
            total += value
        return total

    return before, lambda: sum(values)


@pair("translate for a loop", "library call")
def translate() -> Sides:
    text = ", ".join(words(40_000))
    return (
        lambda: "".join([letter for letter in text if letter not in ",.;"]),
        lambda: text.translate(str.maketrans("", "", ",.;")),
    )


@pair("objects in the order of use", "memory layout only")
def objects_in_order() -> Sides:
    """64 MB of floats natively. Both lists hold the same objects."""
    ordered = list(map(float, range(2_000_000)))
    scattered: list[float] = []
    for start in range(1009):
        scattered += ordered[start::1009]
    return lambda: sum(scattered), lambda: sum(ordered)


@pair("walk by rows", "memory layout only")
def by_rows() -> Sides:
    """58 MB of floats and pointers natively."""
    side = range(1200)
    matrix = [list(map(float, side)) for _ in side]

    def before() -> float:
        total = 0.0
        for column in side:
            for row in side:
                total += matrix[row][column]
        return total

    def after() -> float:
        total = 0.0
        for row in side:
            for column in side:
                total += matrix[row][column]
        return total

    return before, after


@pair("numpy: columns made contiguous", "memory layout only")
def column_major() -> Sides:
    """72 MB."""
    import numpy as np

    row_major = np.arange(9_000_000, dtype=np.float64).reshape(3000, 3000)
    contiguous = np.asfortranarray(row_major)
    return (
        lambda: [float(column.sum()) for column in row_major.T],
        lambda: [float(column.sum()) for column in contiguous.T],
    )


@pair("group work by case", "branch prediction")
def grouped_cases() -> Sides:
    # Small integers are shared objects, so sorting scatters nothing in memory.
    mixed = numbers(400_000, 256)
    grouped = sorted(mixed)

    def balance(values: list[int]) -> int:
        total = 0
        for value in values:
            if value < 128:
                total += value
            else:
                total -= value
        return total

    return lambda: balance(mixed), lambda: balance(grouped)


@pair("numpy for a loop", "vectorisation")
def vectorise() -> Sides:
    import numpy as np

    values = [float(value) for value in numbers(300_000, 1000)]
    array = np.array(values)
    return lambda: sum([(value - 500.0) * value for value in values]), lambda: float(((array - 500.0) * array).sum())


def measure(sides: Sides, rounds: int) -> None:
    """Runs the sides in turn, and prints the side, nanoseconds and a digest of the answer for each run."""
    # The collector stays on, but does not charge a side for looking through the set-up.
    gc.freeze()
    for _ in range(rounds):
        for side, work in zip(("before", "after"), sides, strict=True):
            gc.collect()
            start = time.perf_counter_ns()
            answer = work()
            nanoseconds = time.perf_counter_ns() - start
            print(side, nanoseconds, zlib.crc32(repr(answer).encode()), sep="\t")
            del answer


def main() -> None:
    match sys.argv[1:]:
        case []:
            for name, (kind, _) in PAIRS.items():
                print(name, kind, sep="\t")
        case [name, rounds] if name in PAIRS and rounds.isdecimal():
            measure(PAIRS[name][1](), int(rounds))
        case _:
            raise SystemExit("usage: pairs.py [PAIR ROUNDS]")


if __name__ == "__main__":
    main()
