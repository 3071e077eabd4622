"""Collects how each case went, and makes the verdict of that."""

import json
from typing import Any

from .. import _errors, _source
from .._remote import Connection

PASSED, FAILED, SKIPPED = "passed", "failed", "skipped"

MAX_NAME = 200
MAX_MESSAGE = 1000
MAX_MESSAGES = 50

# Well under the host's limit for a verdict's further fields.
MAX_LISTED_BYTES = 800_000


class Cases:
    def __init__(self, connection: Connection | None = None) -> None:
        self.connection = connection
        self.cases: list[dict[str, str]] = []
        self.counts = {PASSED: 0, FAILED: 0, SKIPPED: 0}
        self.room = MAX_LISTED_BYTES

    def add(self, name: str, status: str, message: str = "") -> None:
        # A test that expects an exception must not pass because the candidate crashed or ran dry.
        if self.connection is not None and self.connection.failure is not None:
            status, message = FAILED, message if status == FAILED else self.connection.failure
            self.connection.restart()
        case = {"name": _errors.printable(name[:MAX_NAME]), "status": status}
        if message and self.counts[status] < MAX_MESSAGES:
            case["message"] = _errors.printable(message[:MAX_MESSAGE])
        self.counts[status] += 1
        self.room -= len(json.dumps(case))
        if self.room >= 0:
            self.cases.append(case)

    def verdict(self) -> dict[str, Any]:
        passed, failed = self.counts[PASSED], self.counts[FAILED]
        if not self.cases:
            raise ValueError(f"{_source.entry} has no tests; check the runner")
        if passed and self.connection is not None and not self.connection.was_used:
            raise ValueError("the tests never used the candidate; they must import it as `solution` or by its name")
        failures = [case for case in self.cases if case["status"] == FAILED][:10]
        return {
            "pass": not failed,
            **({"score": passed / (passed + failed)} if passed + failed else {}),
            "metrics": self.counts,
            "feedback": "\n".join(f"{case['name']}: {case.get('message', '')}" for case in failures),
            "cases": self.cases,
        }


def explain(error: BaseException) -> str:
    return error.message if isinstance(error, _errors.CandidateError) else _errors.describe(error)


def read_text(path: str) -> str:
    with open(path, "rb") as file:
        data = file.read()
    encoding = "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig"
    return data.decode(encoding).replace("\r\n", "\n")
