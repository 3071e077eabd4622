"""Generates seeded right and wrong HumanEval completions, in the styles that models write them."""

import ast
import os
import random
import resource
import signal
import sys
import textwrap

ENDLESS_LOOPS = 3
LINE_BUDGET = 200_000

SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Add,
    ast.Div: ast.FloorDiv,
    ast.FloorDiv: ast.Div,
    ast.Mod: ast.FloorDiv,
    ast.And: ast.Or,
    ast.Or: ast.And,
    ast.Lt: ast.LtE,
    ast.LtE: ast.Lt,
    ast.Gt: ast.GtE,
    ast.GtE: ast.Gt,
    ast.Eq: ast.NotEq,
    ast.NotEq: ast.Eq,
    ast.In: ast.NotIn,
    ast.NotIn: ast.In,
}

# Each is the body of a function that has the right answer in `result` and the arguments in `args`.
ENDINGS = {
    "tuple for list": "return tuple(result) if isinstance(result, list) else result",
    "list for tuple": "return list(result) if isinstance(result, tuple) else result",
    "generator for list": "return (x for x in result) if isinstance(result, list) else result",
    "set for list": "return set(result) if isinstance(result, list) else result",
    "int for bool": "return int(result) if isinstance(result, bool) else result",
    "float for int": "return float(result) if type(result) is int else result",
    "text for value": "return str(result)",
    "rounded": "return round(result, 2) if isinstance(result, float) else result",
    "fraction": "from fractions import Fraction\nreturn Fraction(result) if type(result) in (int, float) else result",
    "collections": "from collections import Counter, deque\n"
    "return {dict: Counter, list: deque}.get(type(result), lambda x: x)(result)",
    "numpy scalar": "import numpy as np\nreturn np.array(result)[()] if type(result) in (bool, float) else result",
    "numpy array": "import numpy as np\nreturn np.array(result) if isinstance(result, list) else result",
    "prints for returns": "print(result)",
    "clears input": "for arg in args:\n    if isinstance(arg, (list, dict)):\n        arg.clear()\nreturn result",
    "answers in place": "if isinstance(result, list) and isinstance(args[0], list):\n"
    "    args[0][:] = result\n    return args[0]\nreturn result",
}

# The type of answer that an ending changes. On any other problem it would test nothing new.
CHANGES = {
    "tuple for list": list,
    "list for tuple": tuple,
    "generator for list": list,
    "set for list": list,
    "int for bool": bool,
    "float for int": int,
    "rounded": float,
    "fraction": (int, float),
    "collections": (dict, list),
    "numpy scalar": (bool, float),
    "numpy array": list,
    "answers in place": list,
}

# Each comes before the body.
OPENINGS = {
    "imports": [
        "import math, re, itertools",
        "from collections import Counter",
        "import heapq, bisect, string",
        "import os, sys",
        "from functools import reduce",
        "import statistics",
        "from typing import Any",
    ],
    "missing import": ["import no_such_package", "from math import no_such_name", "itertools.count()"],
    "prints": ["print('debug:', locals())", "import sys\nprint('called', file=sys.stderr)", "print('é', end='')"],
    "recursion limit": ["import sys\nsys.setrecursionlimit(10000)"],
    "gives up": ["raise NotImplementedError", "return None", "return True", "return []", "input()", "exit()"],
}

# Each comes after the body, at the top level. {f} is the function's name.
TRAILERS = {
    "main guard": [
        "if __name__ == '__main__':\n    print({f}(input()))",
        "if __name__ == '__main__':\n    import doctest\n    doctest.testmod()",
    ],
    "trailing tests": [
        "def test_{f}():\n    assert {f}() == 1",
        "assert callable({f})\nprint('All tests passed!')",
        "def check(candidate):\n    assert False",
        "print({f}())",
        "assert {f} is None",
    ],
    "trailing prose": ["```", "This solution runs in linear time.", "# Time: O(n)\n# Space: O(1)"],
    "cut off": ["def another(x):", 'def another(x):\n    """Return the'],
    "decorated": ["import functools\n{f} = functools.partial({f})", "import functools\n{f} = functools.cache({f})"],
}


def indent(code):
    return textwrap.indent(code, "    ") + "\n"


def function_of(problem):
    tree = ast.parse(problem["prompt"] + problem["canonical_solution"])
    return next(n for n in reversed(tree.body) if getattr(n, "name", None) == problem["entry_point"])


def statements_of(function):
    return function.body[1:] if ast.get_docstring(function) else function.body


def body_of(function):
    return indent("\n".join(ast.unparse(statement) for statement in statements_of(function)))


def first_answer(problem):
    """Returns what the canonical solution answers to the first call in the tests."""
    scope = {}
    exec(f"{problem['prompt']}{problem['canonical_solution']}\n{problem['test']}", scope)

    def stop(*args):
        raise StopIteration(scope[problem["entry_point"]](*args))

    try:
        scope["check"](stop)
    except StopIteration as stopped:
        return stopped.value


def change_operator(node, rng):
    if isinstance(node, ast.Compare) and type(node.ops[0]) in SWAPS:
        node.ops[0] = SWAPS[type(node.ops[0])]()
        return True
    if type(getattr(node, "op", None)) in SWAPS:
        node.op = SWAPS[type(node.op)]()
        return True
    return False


def change_constant(node, rng):
    if not isinstance(node, ast.Constant) or not isinstance(node.value, (int, float, str)):
        return False
    if isinstance(node.value, bool):
        node.value = not node.value
    elif isinstance(node.value, str):
        node.value = node.value[:-1] or " "
    else:
        node.value += rng.choice([-1, 1])
    return True


def change_return(node, rng):
    if not isinstance(node, ast.Return) or node.value is None:
        return False
    form = rng.choice(["not ({})", "({}) or None", "[{}]", "({})[::-1]", "({}) + 1", "sorted({})"])
    node.value = ast.parse(form.format(ast.unparse(node.value)), mode="eval").body
    return True


def invert_branch(node, rng):
    """Negates a condition and swaps its branches, which keeps the meaning."""
    if not isinstance(node, ast.If):
        return False
    node.test = ast.UnaryOp(ast.Not(), node.test)
    node.body, node.orelse = node.orelse or [ast.Pass()], node.body
    return True


def list_to_generator(node, rng):
    if not isinstance(node, ast.ListComp):
        return False
    node.__class__ = ast.GeneratorExp
    return True


MUTATIONS = {
    "operator": change_operator,
    "constant": change_constant,
    "return": change_return,
    "inverted branch": invert_branch,
    "lazy comprehension": list_to_generator,
}


def ends_soon(problem, completion):
    """Says whether the tests end within a budget of lines. Near a time limit, verdicts depend on the machine."""
    if child := os.fork():
        return os.waitpid(child, 0)[1] == 0
    lines = 0

    def count(frame, event, arg):
        nonlocal lines
        lines += 1
        if lines > LINE_BUDGET:
            os._exit(1)
        return count

    status = 0
    try:
        # A few lines can square a number or double a list for ever.
        signal.setitimer(signal.ITIMER_VIRTUAL, 0.5)
        resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))
        for stream in (1, 2):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
        random.seed(0)
        program = f"{problem['prompt']}{completion}\n{problem['test']}\ncheck({problem['entry_point']})"
        sys.settrace(count)
        exec(program, {})
    except MemoryError:
        status = 1
    finally:
        os._exit(status)


def mutate(kind, problem, rng):
    function = function_of(problem)
    nodes = [node for statement in statements_of(function) for node in ast.walk(statement)]
    rng.shuffle(nodes)
    if any(MUTATIONS[kind](node, rng) for node in nodes) and ends_soon(problem, body := body_of(function)):
        return body
    return None


def complete(kind, problem, rng):
    """Returns a completion of that kind, or None if the problem has no place for one."""
    body, name = problem["canonical_solution"].rstrip() + "\n", problem["entry_point"]
    function = function_of(problem)
    names = ", ".join(argument.arg for argument in function.args.args)
    if kind in MUTATIONS:
        return mutate(kind, problem, rng)
    if kind in OPENINGS:
        return indent(rng.choice(OPENINGS[kind])) + body
    if kind in TRAILERS:
        return f"{body}\n\n{rng.choice(TRAILERS[kind]).format(f=name)}\n"
    if kind in ENDINGS:
        helper = f"def _solve({names}):\n" + body_of(function).replace(f" {name}(", " _solve(")
        return indent(f"args = [{names}]\nresult = _solve(*args)\n{ENDINGS[kind]}") + "\n\n" + helper
    match kind:
        case "helper":
            return f"    return _solve({names})\n\n\ndef _solve({names}):\n{body}"
        case "class":
            method = indent(f"def solve(self, {names}):\n{body}")
            return f"    return Solution().solve({names})\n\n\nclass Solution:\n{method}"
        case "repeats prompt":
            return "\n" + problem["prompt"] + body
        case "catches all":
            return f"    try:\n{indent(body)}    except Exception:\n        return None\n"
        case "truncated" if ends_soon(problem, cut := body[: rng.randrange(len(body))]):
            return cut
        case "syntax error":
            return rng.choice([textwrap.dedent(body), body.replace(":", "", 1), body.replace(")", "", 1)])
        case "endless recursion":
            return f"    return {name}({names})\n"
    return None


def generate(problems, count, seed):
    """Returns `count` samples, or more if that is too few for each problem's canonical solution."""
    rng = random.Random(seed)
    rewrites = ["helper", "class", "repeats prompt", "catches all", "truncated", "syntax error", "endless recursion"]
    kinds = [*MUTATIONS, *["operator", "constant", "return"] * 5, *ENDINGS, *OPENINGS, *TRAILERS, *rewrites]
    samples = {(p["task_id"], p["canonical_solution"]): "canonical" for p in problems}
    for problem in rng.choices(problems, k=ENDLESS_LOOPS):
        samples[problem["task_id"], "    while True:\n        pass\n"] = "endless loop"
    answers = [(problem, first_answer(problem)) for problem in problems]
    for _ in range(count * 10):
        if len(samples) >= count:
            break
        kind = rng.choice(kinds)
        problem = rng.choice([p for p, answer in answers if isinstance(answer, CHANGES.get(kind, object))] or problems)
        if (completion := complete(kind, problem, rng)) is not None:
            samples.setdefault((problem["task_id"], completion), kind)
    return [{"task_id": task, "completion": text, "kind": kind} for (task, text), kind in samples.items()]
