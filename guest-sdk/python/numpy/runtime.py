"""Reads the Python runtime that numpy is built for, from the files of componentize-py."""

import json
import tarfile
from pathlib import Path

from failure import BuildError

SHARED_LIBRARIES = ("libpython3.14.so", "libc++.so", "libc++abi.so", "libc.so")
STANDARD_LIBRARY = "python-lib.tar"
SYSCONFIG = "_sysconfig_vars__wasi_wasm32-wasi.json"
EXTENSION_SUFFIX = ".cpython-314-wasm32-wasi.so"
NEXT_STEP = "Give --libraries the unpacked files of componentize-py 0.25.1"


def check_runtime(libraries: Path) -> None:
    missing = [name for name in (*SHARED_LIBRARIES, STANDARD_LIBRARY) if not (libraries / name).is_file()]
    if missing:
        raise BuildError(f"{libraries} lacks {', '.join(missing)}", NEXT_STEP)
    if build_variables(libraries).get("EXT_SUFFIX") != EXTENSION_SUFFIX:
        raise BuildError(f"{libraries} does not hold CPython 3.14 for WASI", NEXT_STEP)


def build_variables(libraries: Path) -> dict[str, object]:
    """The runtime's sysconfig variables."""
    path = libraries / STANDARD_LIBRARY
    try:
        with tarfile.open(path) as archive:
            content = archive.extractfile(SYSCONFIG)
            return dict(json.load(content)) if content else {}
    except (tarfile.TarError, KeyError, ValueError) as error:
        raise BuildError(f"cannot read {SYSCONFIG} from {path}", NEXT_STEP) from error
