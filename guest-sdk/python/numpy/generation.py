"""Runs numpy's own code generators, which write beside their templates."""

from functools import partial

from processes import Task, run_python
from workspace import Workspace

GENERATORS = "numpy/_core/code_generators"
API_HEADERS = "numpy/_core"
UMATH = "numpy/_core/src/umath"
TEMPLATE_FOLDERS = ("common", "multiarray", "npymath", "umath")


def generation_tasks(workspace: Workspace) -> list[Task]:
    commands = [
        [f"{GENERATORS}/generate_numpy_api.py", "-o", API_HEADERS],
        [f"{GENERATORS}/generate_ufunc_api.py", "-o", API_HEADERS],
        [f"{GENERATORS}/generate_umath.py", "-o", f"{UMATH}/__umath_generated.c"],
        [f"{GENERATORS}/generate_umath_doc.py", "-o", f"{UMATH}/_umath_doc_generated.h"],
    ]
    for folder in TEMPLATE_FOLDERS:
        commands += expansions(workspace, "process_src_template.py", f"numpy/_core/src/{folder}/*.src")
    commands += expansions(workspace, "tempita.py", "numpy/random/*.in")
    return [partial(run_python, workspace, f"running {' '.join(command)}", command) for command in commands]


def expansions(workspace: Workspace, script: str, pattern: str) -> list[list[str]]:
    templates = sorted(path.relative_to(workspace.source) for path in workspace.source.glob(pattern))
    return [[f"numpy/_build_utils/{script}", str(path), "-o", str(path.with_suffix(""))] for path in templates]
