"""Checks the candidate's `sort`, and scores it by the fuel that it burns."""

import random

import wasmeval


def evaluate(candidate: wasmeval.Candidate) -> dict[str, object]:
    for length in (0, 1, 10, 500):
        # These follow from the mission's seed, which the candidate never sees.
        numbers = [random.randrange(1000) for _ in range(length)]
        expected = sorted(numbers)
        if candidate.sort(numbers) != expected:
            return {"pass": False, "feedback": f"A list of {length} numbers came back wrong."}
    return {"pass": True, "score": wasmeval.cost(candidate).fuel}
