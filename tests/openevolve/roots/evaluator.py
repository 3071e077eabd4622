"""Approximates square roots. It has three stages, artifacts, and an executor as a guard."""

import concurrent.futures
import importlib.util
import math

from openevolve.evaluation_result import EvaluationResult


def load(path):
    spec = importlib.util.spec_from_file_location("program", path)
    program = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(program)
    return program


def measure(path, numbers):
    program, scores, failures = load(path), [], []
    for number in numbers:
        try:
            with concurrent.futures.ThreadPoolExecutor(max_workers=1) as executor:
                root = executor.submit(program.root, number).result(timeout=5)
            scores.append(1 / (1 + abs(root - math.sqrt(number))))
        except Exception as error:
            scores.append(0.0)
            failures.append(f"{number}: {error}")
    metrics = {"combined_score": sum(scores) / len(scores), f"worst_of_{len(scores)}": min(scores)}
    return EvaluationResult(metrics, {"tried": f"{len(scores)} numbers", "failures": "; ".join(failures).encode()})


def evaluate_stage1(path):
    return {"runs": 1.0, "loads": True, "combined_score": 1 / (1 + abs(load(path).root(4) - 2))}


def evaluate_stage2(path):
    return measure(path, [2, 9, 30, 100])


def evaluate_stage3(path):
    load(path).root(0)
    return evaluate(path)


def evaluate(path):
    return measure(path, [0.01, 2, 9, 30, 100, 5000, 10**6])
