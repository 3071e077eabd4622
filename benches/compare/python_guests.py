"""Python guests, beside pyeryx, human-eval and native CPython."""

import json
from collections.abc import Iterator
from functools import partial

from . import eryx
from .bench import Bench
from .table import Gap, Row, Target, beside
from .timing import Turns, check, marginal, run

ADD = "def add(a, b):\n    return a + b\n"
TEST = "def evaluate(candidate):\n    return candidate.add(1, 2) == 3\n"

CALLS = """
import wasmeval

def evaluate(candidate):
    add, right = candidate.add, 0
    for _ in range(wasmeval.params["count"]):
        right += add(1, 2) == 3
    return {"pass": True, "score": right}
"""

JSON_ALONE = """
from json import dumps, loads
import wasmeval

def evaluate(candidate):
    right = 0
    for _ in range(wasmeval.params["count"]):
        a, b = loads(dumps([1, 2]))
        right += loads(dumps(a + b)) == 3
    return {"pass": True, "score": right}
"""

# Arithmetic, calls, a dict, a list, text and a sort, in the same amount for each round.
WORK = """
def step(state):
    return (state * 1103515245 + 12345) % 2147483648

def work(rounds):
    state, total = 1, 0
    for _ in range(rounds):
        counts, values = {}, []
        for _ in range(1000):
            state = step(state)
            counts[state % 97] = counts.get(state % 97, 0) + 1
            values.append(state / 7.0)
        values.sort()
        total += max(counts.values()) + int(values[500]) + len(",".join(map(str, counts)))
    return total
"""

ASKS_FOR_WORK = """
import wasmeval

def evaluate(candidate):
    return {"pass": True, "score": candidate.work(wasmeval.params["count"])}
"""


def trivial_solutions(count: int) -> list[str]:
    """Each differs, so that nobody can reuse what it compiled."""
    return [f"{ADD}NUMBER = {number}\n" for number in range(count)]


def seconds_for_a_pair(bench: Bench, jobs: int = 1) -> float:
    def seconds(count: int) -> float:
        lines = ({"evaluator": {"source": TEST}, "candidate": {"source": text}} for text in trivial_solutions(count))
        return bench.batch(lines, jobs)[1].wall

    return marginal(seconds, bench.size(2_000, 10))


def score(bench: Bench, evaluator: str, candidate: str, count: int) -> tuple[float, float]:
    """One evaluation's score, and its process's seconds."""
    line = {"evaluator": {"source": evaluator}, "candidate": {"source": candidate}, "params": {"count": count}}
    [result], ran = bench.batch([line])
    return result["score"], ran.wall


def warm_up(bench: Bench) -> None:
    """Builds the runtime, if the cache lacks it."""
    score(bench, CALLS, ADD, 1)


def fresh_pair(bench: Bench) -> Iterator[Row | Gap]:
    test = "def check(candidate):\n    assert candidate(1, 2) == 3\n"
    problems = [
        {"task_id": str(number), "prompt": "", "canonical_solution": solution, "test": test, "entry_point": "add"}
        for number, solution in enumerate(trivial_solutions(bench.size(200, 5)))
    ]
    file = bench.folder({"problems.json": json.dumps(problems)}) / "problems.json"

    def in_eryx(mode: str) -> float:
        return float(eryx.solve(bench, mode, file, len(problems)).stdout.split()[1]) / len(problems)

    def in_human_eval() -> float:
        count = bench.size(40, 2)
        passed, seconds = bench.drive("human-eval", "check", file, str(count)).stdout.split()
        check(int(passed) == count, f"human-eval passed {passed} of {count}")
        return float(seconds) / count

    warm_up(bench)
    turns = Turns(
        bench.size(5, 1),
        {
            "ours": lambda: seconds_for_a_pair(bench),
            **{mode: partial(in_eryx, mode) for mode in eryx.MODES},
            "human-eval": in_human_eval,
        },
    )
    work, ours = "Fresh Python evaluator and candidate, trivial test", turns["ours"]
    yield beside(work, ours, "pyeryx, one sandbox", lambda: eryx.best(turns), Target("rate", 2))
    yield beside(work, ours, "human-eval", lambda: turns["human-eval"], Target("rate", 10))


def call(bench: Bench) -> Iterator[Row | Gap]:
    def seconds(evaluator: str, count: int) -> float:
        right, wall = score(bench, evaluator, ADD, count)
        check(right == count, f"{right} of {count} sums were right")
        return wall

    count = bench.size(50_000, 2_000)
    warm_up(bench)
    turns = Turns(
        bench.size(15, 1),
        {
            "ours": lambda: marginal(partial(seconds, CALLS), count),
            "json": lambda: marginal(partial(seconds, JSON_ALONE), count),
        },
    )
    yield beside(
        "One call between Python guests, small arguments",
        turns["ours"],
        "bare Wasmtime's call, plus `json.dumps` and `json.loads` of the arguments and the reply in one Python guest",
        lambda: bench.floor["call"]["floor"] / 1e6 + turns["json"],
        Target("cost", 1 / 3),
    )


def compute(bench: Bench) -> Iterator[Row]:
    rounds = bench.size(1_500, 50)
    totals: dict[int, float] = {}

    def agreed(count: int, total: float, seconds: float) -> float:
        check(totals.setdefault(count, total) == total, f"the work gave both {totals[count]} and {total}")
        return seconds

    def sandboxed(count: int) -> float:
        return agreed(count, *score(bench, ASKS_FOR_WORK, WORK, count))

    def native(count: int) -> float:
        ran = run(bench.native_python, "-c", f"{WORK}\nprint(work({count}))")
        return agreed(count, int(ran.stdout), ran.wall)

    warm_up(bench)
    turns = Turns(
        bench.size(5, 1),
        {"native": lambda: marginal(native, rounds) * rounds, "ours": lambda: marginal(sandboxed, rounds) * rounds},
    )
    yield Row("Compute-bound Python guest", turns["ours"], "native CPython", turns["native"], Target("cost", 3))


def whole_process(bench: Bench) -> Iterator[Row]:
    folder = bench.folder({"evaluate.py": TEST, "solution.py": ADD})

    def evaluate() -> float:
        ran = run(bench.wasmeval, "eval", "evaluate.py", "--candidate", "solution.py", "--json", cwd=folder)
        check(json.loads(ran.stdout)["pass"] is True, f"eval gave {ran.stdout}")
        return ran.wall

    evaluate()
    turns = Turns(bench.size(51, 3), {"ours": evaluate, "native": lambda: run(bench.native_python, "-c", "pass").wall})
    work = "`wasmeval eval` of a Python pair, warm cache, whole process"
    yield Row(work, turns["ours"], "`python3 -c pass`", turns["native"], Target("cost", 1.5))
