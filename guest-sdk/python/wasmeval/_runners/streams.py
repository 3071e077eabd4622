"""Runs the candidate as a program on each case's input, and compares what it prints."""

import math
from typing import Any

import wasmeval

from .. import _source
from .cases import FAILED, PASSED, Cases, explain
from .stream_cases import read_cases


def run() -> dict[str, Any]:
    mode, tolerance = wasmeval.params.get("compare", "tokens"), float(wasmeval.params.get("tolerance", 0))
    if mode not in ("tokens", "lines", "exact"):
        raise ValueError(f"the param `compare` is {mode!r}; use tokens, lines or exact")
    cases = Cases()
    for name, arguments, given, expected in read_cases(_source.entry):
        try:
            ended = wasmeval.run(arguments, stdin=given)
        except wasmeval.CandidateError as error:
            if error.kind == "invalid_guest":
                raise
            message = explain(error)
        else:
            message = f"exited with code {ended.code}: {ended.stderr}" if ended.code else ""
            message = message or difference(ended.stdout, expected, mode, tolerance)
        cases.add(name, FAILED if message else PASSED, message)
    return cases.verdict()


def difference(got: str, expected: str, mode: str, tolerance: float) -> str:
    """The first difference, or nothing."""
    if mode == "exact":
        return "" if got == expected else f"printed {got!r:.400}, not {expected!r:.400}"
    ours, theirs = ([text] if mode == "tokens" else text.rstrip().split("\n") for text in (got, expected))
    if len(ours) != len(theirs):
        return f"printed {len(ours)} lines, not {len(theirs)}"
    for line, wanted_line in zip(ours, theirs, strict=True):
        tokens, wanted_tokens = line.split(), wanted_line.split()
        for token, wanted in zip(tokens, wanted_tokens, strict=False):
            if token != wanted and not is_close(token, wanted, tolerance):
                return f"printed {token!r:.100} where {wanted!r:.100} was expected"
        if len(tokens) != len(wanted_tokens):
            return f"printed {len(tokens)} tokens, not {len(wanted_tokens)}"
    return ""


def is_close(token: str, wanted: str, tolerance: float) -> bool:
    """A whole number that is expected must be matched exactly, however large it is."""
    try:
        number, target = float(token), float(wanted)
    except ValueError:
        return False
    allowed = 0 if wanted.lstrip("+-").isdigit() else tolerance * max(1, abs(target))
    is_exact_double = abs(target) < 2**53 or allowed > 0
    return tolerance > 0 and math.isfinite(target) and is_exact_double and abs(number - target) <= allowed
