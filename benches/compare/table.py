"""The results, as Markdown and as JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from .timing import Failed, Missing


@dataclass(frozen=True)
class Target:
    """A `cost` is ours over the peer's, and has an upper bound. A `rate` is the inverse, and has a lower one."""

    kind: Literal["cost", "rate"]
    bound: float | None


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer_name: str
    peer: float
    target: Target | None
    unit: Literal["seconds", "bytes"] = "seconds"

    @property
    def ratio(self) -> float | None:
        """None if noise took a difference of two times to zero or below."""
        if min(self.ours, self.peer) <= 0:
            return None
        return self.peer / self.ours if self.target and self.target.kind == "rate" else self.ours / self.peer

    @property
    def verdict(self) -> str:
        if self.ratio is None:
            return "lost in noise"
        if self.target is None or self.target.bound is None:
            return ""
        met = self.ratio >= self.target.bound if self.target.kind == "rate" else self.ratio <= self.target.bound
        return "met" if met else "missed"


@dataclass(frozen=True)
class Gap:
    """A row without figures."""

    work: str
    reason: str
    failed: bool

    @classmethod
    def of(cls, work: str, error: Failed | Missing) -> "Gap":
        return cls(work, str(error), isinstance(error, Failed))

    @property
    def verdict(self) -> str:
        return "failed" if self.failed else "not measured"


def beside(work: str, ours: float, peer_name: str, peer: Callable[[], float], target: Target | None) -> Row | Gap:
    """A row whose peer may be missing."""
    try:
        return Row(work, ours, peer_name, peer(), target)
    except (Failed, Missing) as error:
        return Gap.of(f"{work}, beside {peer_name}", error)


def amount(value: float, unit: str) -> str:
    if unit == "bytes":
        return f"{value / 2**20:.1f} MiB"
    scale, name = (1, "s") if abs(value) >= 1 else (1e3, "ms") if abs(value) >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {name}"


def cells(row: Row | Gap) -> list[str]:
    if isinstance(row, Gap):
        return [row.work, "", " ".join(row.reason.split()).replace("|", "\\|"), "", "", row.verdict]
    ratio = "" if row.ratio is None else f"{row.ratio:.3g} × the {row.target.kind if row.target else 'cost'}"
    target = ""
    if row.target and row.target.bound is not None:
        target = f"{'≥' if row.target.kind == 'rate' else '≤'} {row.target.bound:.3g}"
    peer = f"{row.peer_name}: {amount(row.peer, row.unit)}"
    return [row.work, amount(row.ours, row.unit), peer, ratio, target, row.verdict]


def markdown(setting: Mapping[str, str], results: Sequence[tuple[int, Row | Gap]]) -> str:
    lines = [f"- {name.capitalize()}: {value}" for name, value in setting.items()]
    lines += ["", "| # | Work | Ours | Peer | Ratio | Target | Result |", "|---" * 7 + "|"]
    lines += [f"| {number} | {' | '.join(cells(row))} |" for number, row in results]
    return "\n".join(lines)


def as_json(setting: Mapping[str, str], results: Sequence[tuple[int, Row | Gap]]) -> str:
    rows = [
        {"row": number, **asdict(row), "ratio": row.ratio if isinstance(row, Row) else None, "result": row.verdict}
        for number, row in results
    ]
    return json.dumps({"version": 1, **setting, "rows": rows}, indent=2) + "\n"
