"""Scores generated completions with the human-eval package and with wasmeval, and reports where they differ."""

import argparse
import json
import math
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from completions import generate
from human_eval.data import read_problems, stream_jsonl, write_jsonl

# In a process of its own, since it forks for each sample and draws progress bars.
NATIVE = """
import json, sys
from human_eval.evaluation import evaluate_functional_correctness
print(json.dumps(evaluate_functional_correctness(sys.argv[2], k=[1], n_workers=2, problem_file=sys.argv[1])))
"""


def score(command, samples, path):
    """Runs a scorer on its own copy of the samples, and returns its rows and what it printed."""
    write_jsonl(str(path), samples)
    done = subprocess.run([*command, str(path)], capture_output=True, text=True)
    if done.returncode != 0:
        sys.exit(f"{command[0]} exited with {done.returncode}:\n{done.stderr[-2000:]}")
    rows = list(stream_jsonl(f"{path}_results.jsonl"))
    if [{key: row.get(key) for key in samples[0]} for row in rows] != samples:
        sys.exit(f"{command[0]} did not repeat each sample in order")
    return rows, done.stdout


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("problems")
    parser.add_argument("--count", type=int, default=1200, help="how many completions to generate")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()

    samples = generate(list(read_problems(args.problems).values()), args.count, args.seed)
    with tempfile.TemporaryDirectory() as folder:
        native, printed = score([sys.executable, "-c", NATIVE, args.problems], samples, Path(folder, "native.jsonl"))
        native_rate = json.loads(printed.splitlines()[-1])["pass@1"]
        command = [args.binary, "batch", "--json", "--humaneval", args.problems]
        ours, printed = score(command, samples, Path(folder, "wasmeval.jsonl"))
        our_rate = json.loads(printed)["pass@1"]

    differences = defaultdict(list)
    for expected, actual in zip(native, ours, strict=True):
        if expected["passed"] != actual["passed"]:
            differences[expected["kind"]].append((expected, actual))
    right = sum(row["passed"] for row in native)
    agreeing = len(samples) - sum(map(len, differences.values()))
    print(f"{len(samples)} completions: {right} right, {len(samples) - right} wrong, {agreeing} verdicts agree")
    print(f"pass@1: human-eval {native_rate:.6f}, wasmeval {our_rate:.6f}")
    for kind, pairs in sorted(differences.items()):
        print(f"\n{kind}: {len(pairs)}")
        for expected, actual in pairs:
            print(
                f"  {expected['task_id']}: human-eval {expected['result']!r:.200}, wasmeval {actual['result']!r:.200}"
            )
            print(f"    {expected['completion']!r}")
    return 1 if differences or not math.isclose(native_rate, our_rate, abs_tol=1e-9) else 0


if __name__ == "__main__":
    sys.exit(main())
