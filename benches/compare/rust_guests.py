"""Rust guests, beside bubblewrap and a bare Wasmtime host."""

from collections.abc import Iterator

from .bench import Bench
from .table import Gap, Row, Target, beside
from .timing import Turns, marginal, run

BUBBLEWRAP = ("bwrap", "--unshare-all", "--die-with-parent", "--ro-bind", "/", "/", "/bin/true")


def pair(bench: Bench) -> dict[str, object]:
    """A line of a batch. The seed is the number of calls."""
    return {"evaluator": str(bench.guests / "adds.wasm"), "candidate": str(bench.guests / "player.wasm"), "seed": 1}


def pairs_in_a_run(bench: Bench) -> int:
    return bench.size(10_000, 200)


def seconds_for_a_pair(bench: Bench, jobs: int = 1) -> float:
    return marginal(lambda count: bench.batch([pair(bench)] * count, jobs)[1].wall, pairs_in_a_run(bench))


def beside_floor(bench: Bench, work: str, name: str, bound: float) -> Row:
    figures = bench.floor[name]
    return Row(work, figures["wasmeval"] / 1e6, "bare Wasmtime", figures["floor"] / 1e6, Target("cost", bound))


def fresh_pair(bench: Bench) -> Iterator[Row | Gap]:
    starts = bench.size(100, 3)
    bench.batch([pair(bench)])
    turns = Turns(
        bench.size(5, 1),
        {
            "ours": lambda: seconds_for_a_pair(bench),
            "bubblewrap": lambda: sum(run(*BUBBLEWRAP).wall for _ in range(starts)) / starts,
        },
    )
    work = "Fresh Rust evaluator and candidate, through `batch --jobs 1`"
    yield beside(
        work, turns["ours"], "bubblewrap starting `/bin/true`", lambda: turns["bubblewrap"], Target("rate", 50)
    )
    yield beside(work, turns["ours"], "bare Wasmtime", lambda: bench.floor["pair"]["floor"] / 1e6, Target("cost", 2.5))
    yield beside_floor(bench, "The same, through the library", "pair", 2.5)


def call(bench: Bench) -> Iterator[Row]:
    yield beside_floor(bench, "One call between Rust guests", "call", 2)


def compute(bench: Bench) -> Iterator[Row]:
    yield beside_floor(bench, "Compute-bound Rust guest", "compute", 1.1)
