#!/usr/bin/env python3
"""Measures how often fuel and native time agree on which side of an optimisation wins.

The pairs are in src/pairs.rs and pairs.py. They were chosen before any was measured, and none was dropped.
Each reads the clock around its two sides, which leaves out the set-up. The sandbox's clock advances by one
nanosecond for every 8 fuel, so there the same code measures fuel.
"""

import argparse
import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

HERE = Path(__file__).resolve().parent
# Each pass starts a new process for every pair, so that one slow spell of the machine cannot decide one.
PASSES = 3
ROUNDS = 3
BAND = 0.05
# For time and for fuel. The last is how a mission with `min_gain = "0.1%"` decides.
OTHER_BANDS = ((0.02, 0.02), (0.10, 0.10), (BAND, 0.001))
AGREE, BLIND, WRONG = OUTCOMES = ("agree", "fuel sees no difference", "fuel picks the wrong one")


@dataclass(frozen=True)
class Language:
    name: str
    native: list[str]
    guest: Path


@dataclass(frozen=True)
class Sample:
    """The least nanoseconds of each side in one process, and every answer that either gave."""

    before: int
    after: int
    answers: frozenset[str]

    @staticmethod
    def parse(output: str) -> "Sample":
        runs = [line.split("\t") for line in output.splitlines()]
        before, after = (min(int(run[1]) for run in runs if run[0] == side) for side in ("before", "after"))
        return Sample(before, after, frozenset(run[2] for run in runs))

    @property
    def ratio(self) -> float:
        return self.before / self.after


@dataclass
class Pair:
    language: Language
    name: str
    kind: str
    fuel: Sample
    passes: list[Sample] = field(default_factory=list)

    @property
    def time_ratio(self) -> float:
        return min(sample.before for sample in self.passes) / min(sample.after for sample in self.passes)

    @property
    def steady(self) -> bool:
        return len({winner(sample.ratio, BAND) for sample in self.passes}) == 1

    def outcome(self, time_band: float = BAND, fuel_band: float = BAND) -> str:
        by_fuel = winner(self.fuel.ratio, fuel_band)
        if by_fuel == winner(self.time_ratio, time_band):
            return AGREE
        return BLIND if by_fuel is None else WRONG


def winner(ratio: float, band: float) -> str | None:
    if max(ratio, 1 / ratio) <= 1 + band:
        return None
    return "after" if ratio > 1 else "before"


def run(*command: str, folder: Path | None = None) -> str:
    try:
        ran = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    except OSError as error:
        raise SystemExit(f"cannot run {command[0]}: {error.strerror}") from None
    if ran.returncode != 0:
        raise SystemExit(f"{shlex.join(command)} failed:\n{ran.stdout}{ran.stderr}")
    return ran.stdout


def build_rust() -> Language:
    target = HERE / "target"
    for flags in ([], ["--target", "wasm32-wasip2"]):
        run("cargo", "build", "--locked", "--release", "--target-dir", str(target), *flags, folder=HERE)
    return Language("Rust", [str(target / "release/fuel-pairs")], target / "wasm32-wasip2/release/fuel-pairs.wasm")


def describe_python(python: str) -> str:
    script = """
import importlib.metadata, importlib.util, platform
if not importlib.util.find_spec("numpy"):
    raise SystemExit("This Python has no numpy. Install it, or name another with --python.")
print("Python", platform.python_version(), "with numpy", importlib.metadata.version("numpy"))
"""
    return run(python, "-c", script).strip()


def measure_fuel(wasmeval: str, language: Language, name: str) -> Sample:
    flags = ["--candidate", str(language.guest), "--param", f"pair={name}", "--json"]
    return Sample.parse(json.loads(run(wasmeval, "eval", str(HERE / "evaluate.py"), *flags))["feedback"])


def measure(wasmeval: str, languages: list[Language]) -> list[Pair]:
    pairs = []
    for language in languages:
        for line in run(*language.native).splitlines():
            name, kind = line.split("\t")
            pairs.append(Pair(language, name, kind, measure_fuel(wasmeval, language, name)))
    for _ in range(PASSES):
        for pair in pairs:
            sample = Sample.parse(run(*pair.language.native, pair.name, str(ROUNDS)))
            if len(sample.answers | pair.fuel.answers) != 1:
                raise SystemExit(
                    f"{pair.language.name}, {pair.name}: the answers differ. Their digests are "
                    f"{sorted(sample.answers)} natively and {sorted(pair.fuel.answers)} in the sandbox."
                )
            pair.passes.append(sample)
    return pairs


def print_table(header: list[str], rows: list[list[str]]) -> None:
    print()
    for row in (header, ["---"] * len(header), *rows):
        print("|", " | ".join(row), "|")
    print()


def tally(pairs: list[Pair], time_band: float = BAND, fuel_band: float = BAND) -> list[str]:
    counts = Counter(pair.outcome(time_band, fuel_band) for pair in pairs)
    return [str(counts[outcome]) for outcome in OUTCOMES]


def print_summary(pairs: list[Pair]) -> None:
    kinds = list(dict.fromkeys(pair.kind for pair in pairs))
    groups: dict[tuple[str, str], list[Pair]] = {}
    for pair in sorted(pairs, key=lambda pair: kinds.index(pair.kind)):
        groups.setdefault((pair.kind, pair.language.name), []).append(pair)
    for pair in pairs:
        groups.setdefault(("**all**", pair.language.name), []).append(pair)
    groups["**all**", "both"] = pairs
    print_table(
        ["Kind", "Language", "Pairs", *map(str.capitalize, OUTCOMES)],
        [[*labels, str(len(group)), *tally(group)] for labels, group in groups.items()],
    )
    wrong = [pair for pair in pairs if pair.outcome() == WRONG]
    tied = sum(winner(pair.time_ratio, BAND) is None for pair in wrong)
    print(f"Two times, or two fuels, tie if the greater is within {BAND:.0%} of the less. Two ties agree.")
    print(f"Of the wrong picks, {len(wrong) - tied} chose the slower side and {tied} chose a side where the times tie.")
    for time_band, fuel_band in OTHER_BANDS:
        totals = ", ".join(tally(pairs, time_band, fuel_band))
        print(f"With bands of {time_band:.0%} for time and {fuel_band * 100:g}% for fuel, the totals are {totals}.")


def print_pairs(pairs: list[Pair]) -> None:
    print_table(
        ["Language", "Change", "Kind", "Time", "Fuel", "Outcome"],
        [
            [
                pair.language.name,
                pair.name,
                pair.kind,
                f"{pair.time_ratio:.2f}{'' if pair.steady else ' ?'}",
                f"{pair.fuel.ratio:.2f}",
                pair.outcome(),
            ]
            for pair in pairs
        ],
    )
    print("Time and fuel are before ÷ after, so a ratio above 1 is a gain. Time is the least of")
    print(f"{PASSES * ROUNDS} interleaved runs in {PASSES} processes, with a ? if those differ on the winner.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--wasmeval", default="wasmeval", metavar="BIN", help="the program (default: from PATH)")
    parser.add_argument(
        "--python",
        default=shutil.which("python3.14") or sys.executable,
        metavar="BIN",
        help="a native Python with numpy, best 3.14 as in the sandbox (default: %(default)s)",
    )
    arguments = parser.parse_args()
    start, load = time.monotonic(), os.getloadavg()[0]
    rustc = " ".join(run("rustc", "--version", folder=HERE).split()[:2])
    python = describe_python(arguments.python)
    source = HERE / "pairs.py"
    pairs = measure(arguments.wasmeval, [build_rust(), Language("Python", [arguments.python, str(source)], source)])
    print(f"Native: {rustc}, and {python}. Both Rust builds have their target's default features.")
    seconds, load_after = time.monotonic() - start, os.getloadavg()[0]
    print(f"The run took {seconds:.0f} s, with the load going from {load:.1f} to {load_after:.1f}.")
    print_summary(pairs)
    print_pairs(pairs)


if __name__ == "__main__":
    main()
