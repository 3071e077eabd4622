"""Edits source files in place, and fails on one that does not hold the expected text."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from failure import BuildError


@dataclass(frozen=True)
class Edit:
    file: str
    old: str
    new: str
    count: int = 1


def apply_edits(folder: Path, edits: Iterable[Edit]) -> None:
    for edit in edits:
        path = folder / edit.file
        text = path.read_text("utf-8")
        if (found := text.count(edit.old)) != edit.count:
            raise BuildError(
                f"{path} holds {edit.old!r} {found} times, not {edit.count}", "Report this as a bug in wasmeval"
            )
        path.write_text(text.replace(edit.old, edit.new), "utf-8")
