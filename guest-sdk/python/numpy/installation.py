"""Copies the finished package out of the source tree."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from patching import Edit
from runtime import EXTENSION_SUFFIX
from workspace import Workspace

# What serves only to build, test or bundle numpy.
LEFT_OUT = {
    "_build_utils",
    "_configtool.py",
    "_pyinstaller",
    "code_generators",
    "conftest.py",
    "cversions.py",
    "distutils",
    "f2py",
    "print_coercion_tables.py",
    "tests",
}
# `from numpy import *` would import f2py.
WITHOUT_F2PY = Edit("__init__.py", '"f2py", "test",', '"test",')


def install(workspace: Workspace, destination: Path) -> None:
    # The rename keeps a half-written package from being taken for a whole one.
    partial = destination.with_suffix(".partial")
    shutil.rmtree(partial, ignore_errors=True)
    for path in package_files(workspace.package):
        copy = partial / path.relative_to(workspace.package)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, copy)
    partial.rename(destination)


def package_files(package: Path) -> Iterator[Path]:
    for path in sorted(package.iterdir()):
        if path.name in LEFT_OUT:
            continue
        if (path / "__init__.py").is_file():
            yield from package_files(path)
        elif path.name.endswith((".py", EXTENSION_SUFFIX)):
            yield path
