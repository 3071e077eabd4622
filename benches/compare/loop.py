"""What the loop itself costs: beside OpenEvolve's, and as the history and the repository grow."""

from collections.abc import Callable, Iterator
from functools import partial

from .bench import Bench
from .mission import Mission
from .table import Gap, Row, Target, beside
from .timing import Turns, check, marginal


def overhead(bench: Bench) -> Iterator[Row | Gap]:
    iterations = bench.size(500, 10)

    def ours(count: int) -> float:
        return Mission(bench).search(count)

    def openevolve(count: int) -> float:
        ran = bench.drive("openevolve", bench.folder(), str(count))
        evaluated = int(ran.stdout.split()[-1])
        check(evaluated == count + 1, f"OpenEvolve evaluated {evaluated} programs in {count} iterations")
        return ran.wall

    turns = Turns(
        bench.size(3, 1),
        {
            f"{loop.__name__} {count}": partial(loop, count)
            for loop in (ours, openevolve)
            for count in (1, iterations + 1)
        },
    )

    def each(name: str) -> float:
        return marginal(lambda count: turns[f"{name} {count}"], iterations)

    work = f"One experiment of {iterations}, with ledger, git and views; instant Rust guests; one in ten kept"
    yield beside(work, each("ours"), "OpenEvolve", lambda: each("openevolve"), Target("cost", 1 / 5))
    yield beside(
        "Start-up: a run of one experiment", turns["ours 1"], "OpenEvolve", lambda: turns["openevolve 1"], None
    )


def at_scale(bench: Bench) -> Iterator[Row]:
    large, iterations = bench.size(100_000, 300), bench.size(200, 10)
    long, wide = Mission(bench, experiments=large), Mission(bench, files=large)
    missions: dict[str, Callable[[], Mission]] = {
        # Anew for each turn, or it would not stay small.
        "small": lambda: Mission(bench, experiments=100),
        "long": lambda: long,
        "wide": lambda: wide,
    }

    def compare(work: str, rounds: int, seconds: Callable[[Mission], float], target: Target | None) -> Iterator[Row]:
        def turn(name: str) -> float:
            return seconds(missions[name]())

        turns = Turns(bench.size(rounds, 1), {name: partial(turn, name) for name in missions})
        yield Row(f"{work}, after {large:,} experiments", turns["long"], "after 100", turns["small"], target)
        yield Row(f"{work}, among {large:,} files", turns["wide"], "among 100", turns["small"], target)

    within = Target("cost", 1.5)
    yield from compare("`status`", 3, lambda mission: sum(mission.status() for _ in range(20)) / 20, within)
    yield from compare("One experiment", 5, lambda mission: mission.pace(iterations), within)
    yield from compare("Start-up: a run of one experiment", 3, lambda mission: mission.search(1), None)
