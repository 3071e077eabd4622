"""A reward function for reinforcement learning: the share of its asserts that each completion passes."""

import wasmeval


def reward(completions: list[str], tests: list[list[str]], **_: object) -> list[float]:
    requests = (
        wasmeval.Request(evaluator=asserts, candidate={"source": code}, runner="asserts", fuel=2_000_000_000)
        for code, asserts in zip(completions, tests, strict=True)
    )
    rewards = []
    for result in wasmeval.evaluate_many(requests):
        # A huge answer can use up the tests' fuel or memory, which is no fault of theirs.
        if result.get("blame") == "evaluator" and result["outcome"] == "error":
            raise ValueError(f"the tests are broken: {result['message']}")
        rewards.append(float(result.get("score", 0)))
    return rewards
