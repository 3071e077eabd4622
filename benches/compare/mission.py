"""A repository with a mission whose mutator and evaluator take next to no time."""

import hashlib
import json
import math
import os
import shutil
from datetime import datetime
from typing import Any

from .bench import Bench
from .timing import check, run

# One proposal in ten is a gain. No two are alike, so the loop can reuse no result.
STEPS = [1, *(-number / 16 for number in range(1, 10))]

SETTINGS = f"""
name = "bench"
scope = ["score.txt"]
mutator.guest = "mutator.wasm"
mutator.params.script = [{", ".join(f"{{ add = {step} }}" for step in STEPS)}]
"""

COMMITTER = "committer bench <bench@example.com> 1700000000 +0000\n"


def data(text: str) -> str:
    """ASCII text, for `git fast-import`."""
    return f"data {len(text)}\n{text}\n"


class Mission:
    def __init__(self, bench: Bench, files: int = 100, experiments: int = 2, evaluator: str | None = None) -> None:
        """The evaluator is a Rust guest, unless its Python source is given."""
        self.bench = bench
        settings = f'evaluator = "{"evaluate.py" if evaluator else "judge.wasm"}"{SETTINGS}'
        own = {"wasmeval.toml": settings, "mission.md": "Raise the score.\n", "score.txt": "0\n"}
        self.folder = bench.folder(own | ({"evaluate.py": evaluator} if evaluator else {}))
        self.ledger = self.folder / ".git/wasmeval/bench/ledger.jsonl"
        self.best, self.experiments = 0, 0
        self.commit(files)
        self.search(1)
        if experiments > self.experiments:
            self.grow(experiments)
        # Once unmeasured, which reads the grown ledger.
        self.search(1)
        # Or else the measured syncs would wait for the files that were just made.
        os.sync()

    def git(self, *arguments: str, stdin: str = "") -> str:
        identity = ("-c", "user.name=bench", "-c", "user.email=bench@example.com")
        upkeep = ("-c", "gc.auto=0", "-c", "maintenance.auto=false")
        # Without the padding, fast-import spends most of its time giving memory back and asking for it again.
        padded = ("env", "MALLOC_TOP_PAD_=16000000")
        return run(*padded, "git", *identity, *upkeep, *arguments, cwd=self.folder, stdin=stdin).stdout

    def commit(self, files: int) -> None:
        """Commits the mission at the root of that many other files, a hundred to a folder."""
        for guest in ("judge.wasm", "mutator.wasm"):
            shutil.copy(self.bench.guests / guest, self.folder)
        self.git("init", "-q", "-b", "main")
        others = (
            f"M 644 inline src/{n // 10_000}/{n // 100 % 100}/{n % 100}.txt\n{data(str(n))}" for n in range(files)
        )
        self.git("fast-import", "--quiet", stdin=f"commit refs/heads/main\n{COMMITTER}{data('Start')}{''.join(others)}")
        self.git("reset", "-q", "--hard")
        self.git("add", ".")
        self.git("commit", "-q", "-m", "Add the mission")

    def grow(self, experiments: int) -> None:
        """Lengthens the first run with discards that nobody evaluates. Each has a real commit, in one pack."""
        records = [json.loads(line) for line in self.ledger.read_text().splitlines()]
        end = next(index for index, record in enumerate(records) if record["type"] == "run_end")
        kept = [record for record in records if record["type"] == "experiment"][-1]
        numbers, ref = range(self.experiments, experiments), kept["attempt_ref"]
        commits = (
            f"commit {ref}\nmark :{number}\n{COMMITTER}{data('Fall')}from {kept['attempt']}\n"
            + (f"merge :{number - 1}\n" if number > numbers[0] else "")
            + f"M 644 inline score.txt\n{data(str(-number))}"
            for number in numbers
        )
        self.git("fast-import", "--quiet", stdin="".join(commits))
        made = self.git("log", "--reverse", "--topo-order", "--format=%H %T", f"{kept['attempt']}..{ref}").splitlines()
        previous = records[end - 1]["sum"]
        with self.ledger.open("r+") as ledger:
            lines = ledger.readlines()
            ledger.seek(0)
            ledger.writelines(lines[:end])

            def append(record: dict[str, Any]) -> None:
                nonlocal previous
                body = json.dumps({key: record[key] for key in record if key != "sum"}, separators=(",", ":"))[:-1]
                previous = hashlib.sha256((previous + body).encode()).hexdigest()[:16]
                ledger.write(f'{body},"sum":"{previous}"}}\n')

            for number, ids in zip(numbers, made, strict=True):
                attempt, tree = ids.split()
                place = {"number": number, "iteration": number, "parent": kept["number"], "parent_tree": kept["tree"]}
                verdict = {"result": kept["result"] | {"score": -number}, "decision": "discard", "reason": "worse"}
                append(kept | place | verdict | {"attempt": attempt, "tree": tree, "effect": {}})
                append({"type": "done"})
            for record in records[end:]:
                append(record)
        self.copy_views(kept, numbers)
        self.experiments = experiments

    def copy_views(self, original: dict[str, Any], numbers: range) -> None:
        """Stand-ins of the right size, since wasmeval would take minutes to write the missing ones."""
        evaluations = self.folder / ".wasmeval/bench/runs" / original["run"] / "evaluations"
        view = (evaluations / f"iteration-{original['iteration']:04}.json").read_bytes()
        for number in numbers:
            (evaluations / f"iteration-{number:04}.json").write_bytes(view)

    def command(self, *arguments: str) -> float:
        """Times a command that prints the status, which must be the expected one."""
        ran = run(self.bench.wasmeval, *arguments, "--json", cwd=self.folder)
        status = json.loads(ran.stdout)
        found, expected = (status["runs"], status["best"], status["failed"]), (self.experiments, self.best, 0)
        check(found == expected, f"{arguments[0]} gave experiments, best and failures of {found}, not {expected}")
        return ran.wall

    def search(self, iterations: int, jobs: int = 1) -> float:
        offset = self.ledger.stat().st_size if self.ledger.exists() else 0
        # Each run begins with a baseline.
        self.experiments += 1 + iterations
        self.best += math.ceil(iterations / len(STEPS))
        seconds = self.command("run", "--iterations", str(iterations), "--jobs", str(jobs))
        reused = any("repeats" in record.get("provenance", {}) for record in self.recorded(offset))
        check(not reused, "an experiment reused an earlier result")
        return seconds

    def pace(self, iterations: int) -> float:
        """Seconds from one experiment to the next, by the ledger's times, which a long start-up does not blur."""
        offset = self.ledger.stat().st_size
        self.search(iterations)
        baseline, *_, last = (datetime.fromisoformat(record["time"]) for record in self.recorded(offset))
        return (last - baseline).total_seconds() / iterations

    def recorded(self, offset: int) -> list[Any]:
        with self.ledger.open("rb") as ledger:
            ledger.seek(offset)
            return [record for record in map(json.loads, ledger) if record["type"] == "experiment"]

    def status(self) -> float:
        return self.command("status")
