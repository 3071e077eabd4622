"""Runs one pair once in the sandbox, and hands back what it printed."""

import wasmeval


def evaluate(candidate: wasmeval.Candidate) -> dict[str, object]:
    ran = wasmeval.run([wasmeval.params["pair"], "1"])
    return {"pass": ran.code == 0, "feedback": ran.stdout + ran.stderr}
