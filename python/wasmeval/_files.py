"""Finds the files that wasmeval would read for a request, to send them elsewhere."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeAlias

from ._errors import RequestError

# Contents by absolute path. None is a folder.
Files: TypeAlias = dict[str, bytes | None]

# These are the host's, in host/evaluation/files/folder/mod.rs.
_LITTER = {".git", ".wasmeval", "__pycache__", ".DS_Store"}
_MOST_BYTES, _MOST_FILES, _MOST_DEPTH = 1 << 30, 100_000, 64

# Some file systems keep times to two seconds.
_COARSEST_CLOCK_NS = 2 * 10**9

_Stamp: TypeAlias = tuple[int, int, int] | None


def named(key: str, value: Any, folder: str) -> list[Path]:
    """The paths in a field of a request, without links. A list in `evaluator` holds tests, not paths."""
    if key not in ("evaluator", "candidate", "data", "package"):
        return []
    items = value if key in ("candidate", "package") and isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | os.PathLike) for item in items):
        return []
    try:
        return [Path(os.path.realpath(os.path.join(folder, os.fsdecode(item)))) for item in items]
    except ValueError as error:
        raise RequestError(f"`{key}` is not a path: {error}") from None


class Watch:
    """Tells whether files have changed since they were read, or others have appeared beside them."""

    def __init__(self, files: Files, started_ns: int, with_imports: bool) -> None:
        folders = {os.path.dirname(name) for name in files} if with_imports else set()
        self._stamps = {name: _stamp(name) for name in {*files, *folders}}
        # A file that had just changed could change again and keep its stamp.
        settled_by = started_ns - _COARSEST_CLOCK_NS
        self._is_settled = all(stamp and stamp[2] < settled_by for stamp in self._stamps.values())

    def is_current(self) -> bool:
        return self._is_settled and all(_stamp(name) == stamp for name, stamp in self._stamps.items())


def _stamp(name: str) -> _Stamp:
    try:
        stat = os.stat(name)
    except OSError:
        return None
    return stat.st_ino, stat.st_size, stat.st_ctime_ns


def read(path: Path, with_imports: bool) -> Files:
    """A file or a folder, at a path that has no links in it."""
    files: Files = {}
    size = 0
    try:
        for item in _find(path, with_imports):
            size += item.stat().st_size if item.is_file() else 0
            if size > _MOST_BYTES or len(files) >= _MOST_FILES:
                raise RequestError(f"with {item} the files pass the limit of 1 GiB or 100,000 files; name fewer")
            if not item.is_file() and not item.is_dir():
                item.stat()  # Says why, if it is missing.
                raise RequestError(f"{item} is not a regular file; name a file instead")
            files[str(item)] = item.read_bytes() if item.is_file() else None
    except OSError as error:
        raise RequestError(f"cannot read {error.filename}: {error.strerror}; check the path") from None
    return files


def _find(path: Path, with_imports: bool) -> Iterator[Path]:
    return _with_imports(path) if with_imports and path.is_file() else _below(path, path.parent, 0)


def _stays_inside(path: Path, home: Path) -> bool:
    real = Path(os.path.realpath(path))
    return real.is_relative_to(home) and ".git" not in real.relative_to(home).parts


def _below(path: Path, home: Path, depth: int) -> Iterator[Path]:
    if not _stays_inside(path, home):
        raise RequestError(f"{path} leads out of {home} or into .git; put the file itself there")
    if depth > _MOST_DEPTH:
        raise RequestError(f"{path} is more than {_MOST_DEPTH} folders deep; look for a link that loops")
    yield path
    if path.is_dir():
        for inner in sorted(path.iterdir()):
            if inner.name not in _LITTER:
                yield from _below(inner, path if depth == 0 else home, depth + 1)


def _with_imports(entry: Path) -> Iterator[Path]:
    """An evaluator and all that it may import. Too many do no harm, since the host picks among them."""
    unread, seen = [entry], {entry}
    while unread:
        path = unread.pop()
        yield path
        for named in sorted(set(_named_in(path, entry.parent)) - seen):
            if os.path.isfile(named) and _stays_inside(named, entry.parent):
                seen.add(named)
                unread.append(named)


def _named_in(path: Path, home: Path) -> Iterator[Path]:
    if path.suffix == ".py":
        lines = (line for line in path.read_text("utf-8", "replace").splitlines() if "import" in line)
        for word in {word for line in lines for word in re.findall(r"\w+", line)}:
            yield home / f"{word}.py"
            if os.path.isdir(home / word):
                yield from (home / word).rglob("*.py")
    elif path.suffix in (".js", ".mjs"):
        imports = r"""(?:from|import)[\s(]*["'`](\.\.?/[^"'`\0]*)"""
        for relative in re.findall(imports, path.read_text("utf-8", "replace")):
            yield Path(os.path.normpath(path.parent / relative))
