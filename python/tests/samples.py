"""Requests whose results tell which request they belong to."""

from typing import Any

from wasmeval import Request, Result

EVALUATOR = {"source": "def evaluate(candidate):\n    return {'pass': True, 'score': candidate.f()}"}


def scoring(number: int) -> Request:
    return Request(id=number, evaluator=EVALUATOR, candidate={"source": f"def f(): return {number}"})


def repeatable(result: Result) -> dict[str, Any]:
    return {key: value for key, value in result.items() if key != "seconds"}
