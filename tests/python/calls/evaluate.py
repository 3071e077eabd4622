"""Checks that must come out the same in the sandbox as they do in one interpreter.

Run as a script, it imports the solution and prints what happens natively.
"""

import collections
import copy
import enum
import itertools
import json
import unittest
from dataclasses import dataclass

candidate = None


class ListNode:
    def __init__(self, val, next=None):
        self.val, self.next = val, next

    def values(self):
        node = self
        while node:
            yield node.val
            node = node.next


@dataclass(frozen=True)
class Point:
    x: int
    y: int


class Colour(enum.Enum):
    RED = 1


class Wrong(unittest.TestCase):
    def test_mutates_a_protected_input(self):
        xs = [2, 1]
        self.assertEqual(candidate.sorted_but_mutating(xs), [1, 2])
        self.assertEqual(xs, [2, 1])

    def test_returns_its_input_uncopied(self):
        xs = [1]
        self.assertIsNot(candidate.uncopied(xs), xs)

    def test_aliases_its_rows(self):
        rows = candidate.aliased_grid(2)
        rows[0][0] = 1
        self.assertEqual(rows, [[1, 0], [0, 0]])


class Right(unittest.TestCase):
    def test_sorts_in_place(self):
        xs = [3, 1, 2]
        self.assertIsNone(candidate.sort_in_place(xs))
        self.assertEqual(xs, [1, 2, 3])

    def test_separate_rows_stay_separate_and_aliased_ones_aliased(self):
        separate, aliased = candidate.grid(2), [[0, 0]] * 2
        candidate.set_corner(separate)
        candidate.set_corner(aliased)
        self.assertEqual((separate, aliased), ([[1, 0], [0, 0]], [[1, 0], [1, 0]]))

    def test_lru_cache(self):
        cache = candidate.LRUCache(2)
        for key in (1, 2, 1, 3):
            cache.put(key, key * 10)
        self.assertEqual([cache.get(key) for key in (1, 2, 3)], [10, -1, 30])
        self.assertEqual((len(cache), 3 in cache, 2 in cache, cache.capacity), (2, True, False, 2))

    def test_counter(self):
        counted = candidate.count("abca")
        self.assertEqual(counted, collections.Counter(a=2, b=1, c=1))
        self.assertEqual((counted.most_common(1), counted["z"]), ([("a", 2)], 0))

    def test_defaultdict(self):
        graph = collections.defaultdict(list)
        self.assertIs(candidate.neighbours(graph, 7), graph.get(7))

    def test_raises(self):
        with self.assertRaisesRegex(ValueError, "^5 is too much$"):
            candidate.withdraw(5)
        self.assertRaises(candidate.Overdrawn, candidate.withdraw, 5)
        self.assertRaises(TypeError, candidate.withdraw)
        self.assertFalse(hasattr(candidate, "absent"))

    def test_changes_come_back_with_an_exception(self):
        xs = []
        with self.assertRaises(LookupError) as raised:
            candidate.append_then_raise(xs)
        self.assertEqual((xs, raised.exception.args), ([1], ("k", 2)))

    def test_classes(self):
        solution = candidate.Solution()
        self.assertEqual((solution.twice(2), solution.twice("a", times=3), candidate.Solution.answer()), (4, "aaa", 42))
        self.assertIs(solution.itself(), solution)
        self.assertIsInstance(solution, candidate.Solution)
        self.assertEqual(candidate.make("adder")(1), 2)

    def test_constants(self):
        self.assertEqual((candidate.LIMIT, candidate.TABLE), (1_000_000_007, {"a": (1, 2)}))

    def test_long_linked_lists(self):
        head = tail = ListNode(0)
        for value in range(1, 5000):
            head = ListNode(value, head)
        self.assertIs(candidate.reverse(head), tail)
        self.assertEqual(list(tail.values()), list(range(5000)))
        self.assertEqual(candidate.chain(3).next.next.val, 0)

    def test_generators(self):
        self.assertEqual(list(itertools.islice(candidate.squares(), 4)), [0, 1, 4, 9])
        self.assertEqual(list(candidate.few()), ["a", "b"])

    def test_data_classes_enums_and_named_tuples(self):
        self.assertEqual([(point.x, point.y) for point in candidate.make("points")], [(1, 2)])
        self.assertEqual(candidate.uncopied(Point(1, 2)), Point(1, 2))
        self.assertIs(candidate.uncopied(Colour.RED), Colour.RED)
        self.assertEqual((candidate.make("pair"), candidate.make("pair").high), ((1, 2), 2))

    def test_the_candidates_own_values_come_back_to_it(self):
        self.assertTrue(candidate.is_clubs(candidate.Suit.CLUBS))
        self.assertEqual(candidate.widen(candidate.make("pair"))._asdict(), {"low": 1, "high": 9})

    def test_a_frozen_dataclass_compares_here_and_acts_there(self):
        total = candidate.Vector(-1) + candidate.Vector(-2)
        self.assertEqual((total, total.norm()), (candidate.Vector(-3), 3))

    def test_copies_contexts_and_native_objects(self):
        cache = candidate.LRUCache(2)
        transaction = candidate.Transaction()
        earlier = copy.deepcopy(transaction)
        with self.assertRaises(KeyError), transaction:
            raise KeyError
        self.assertEqual((transaction.ending, hasattr(earlier, "ending"), len(cache)), ("KeyError", False, 0))
        self.assertEqual(candidate.match("aab").group(), "aa")

    def test_exceptions_of_the_library_and_of_two_bases(self):
        self.assertRaises(json.JSONDecodeError, candidate.parse, "{")
        with self.assertRaises(ValueError) as raised:
            candidate.raise_ambiguous()
        self.assertEqual((isinstance(raised.exception, KeyError), raised.exception.code), (True, 7))


def evaluate(given):
    global candidate
    candidate = given
    result = unittest.TestResult()
    for case in (Wrong, Right):
        unittest.defaultTestLoader.loadTestsFromTestCase(case).run(result)
    names = sorted(test.id().split(".", 1)[1] for test, _ in result.failures)
    return {"pass": True, "ran": result.testsRun, "failed": names, "errors": [text for _, text in result.errors]}


if __name__ == "__main__":
    import solution

    print(json.dumps(evaluate(solution)))
