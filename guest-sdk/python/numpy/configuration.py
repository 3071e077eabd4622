"""Writes the files that describe the target to CPython's headers and to numpy.

The target never varies, so these are fixed answers where numpy's own build would probe the compiler.
"""

import re
from collections.abc import Mapping
from pathlib import Path

from modules import DISPATCHED_LOOPS
from runtime import build_variables
from workspace import Workspace

Settings = Mapping[str, str | int]

COMPLEX_FUNCTIONS = "ABS ACOS ACOSH ARG ASIN ASINH ATAN ATANH COS COSH EXP LOG POW SIN SINH SQRT TAN TANH"
BUILTINS = "ADD_OVERFLOW BSWAP32 BSWAP64 EXPECT ISFINITE ISINF ISNAN MUL_OVERFLOW PREFETCH SUB_OVERFLOW"

PRIVATE_SETTINGS: Settings = {
    "HAVE_FEATURES_H": 1,
    "HAVE_LDOUBLE_IEEE_QUAD_LE": 1,
    "HAVE_STRTOLD_L": 1,
    **{f"HAVE_C{name}{width}": 1 for name in COMPLEX_FUNCTIONS.split() for width in ("F", "", "L")},
    **{f"HAVE___BUILTIN_{name}": 1 for name in BUILTINS.split()},
}

PUBLIC_SETTINGS: Settings = {
    "NPY_ABI_VERSION": "0x02000000",
    "NPY_API_VERSION": "0x00000015",
    "NPY_HAVE_ENDIAN_H": 1,
    "NPY_NO_SMP": 1,
    "NPY_SIZEOF_COMPLEX_DOUBLE": 16,
    "NPY_SIZEOF_COMPLEX_FLOAT": 8,
    "NPY_SIZEOF_COMPLEX_LONGDOUBLE": 32,
    "NPY_SIZEOF_DOUBLE": 8,
    "NPY_SIZEOF_FLOAT": 4,
    "NPY_SIZEOF_INT": 4,
    "NPY_SIZEOF_INTP": 4,
    "NPY_SIZEOF_LONG": 4,
    "NPY_SIZEOF_LONGDOUBLE": 16,
    "NPY_SIZEOF_LONGLONG": 8,
    "NPY_SIZEOF_OFF_T": 8,
    "NPY_SIZEOF_PY_INTPTR_T": 4,
    "NPY_SIZEOF_PY_LONG_LONG": 8,
    "NPY_SIZEOF_SHORT": 2,
    "NPY_SIZEOF_UINTP": 4,
    "NPY_SIZEOF_WCHAR_T": 4,
    "NPY_VISIBILITY_HIDDEN": '__attribute__((visibility("hidden")))',
}

CPU_SETTINGS: Settings = {"P": "NPY_", "WITH_CPU_BASELINE_N": 0, "WITH_CPU_DISPATCH_N": 0}

# What np.show_config() prints. It leaves out the fields with no value, which describe the build machine.
SHOWN_SETTINGS: Settings = {
    "BLAS_NAME": "none",
    "CPP_COMP": "clang",
    "CROSS_COMPILED": "true",
    "CYTHON_COMP": "cython",
    "C_COMP": "clang",
    "HOST_CPU": "wasm32",
    "HOST_CPU_ENDIAN": "little",
    "HOST_CPU_FAMILY": "wasm32",
    "HOST_CPU_SYSTEM": "wasi",
    "LAPACK_NAME": "lapack_lite",
    "PYTHON_VERSION": "3.14",
}

# numpy picks among versions of a loop by CPU feature. Here a loop has one version, and a SIMD sort has none.
SIMD_SORTS = ("highway_qsort", "highway_qsort_16bit", "x86_simd_argsort", "x86_simd_qsort", "x86_simd_qsort_16bit")
DISPATCH_HEADER = """\
#undef NPY_MTARGETS_CONF_BASELINE
#define NPY_MTARGETS_CONF_BASELINE(CALLBACK, ...) {baseline}
#undef NPY_MTARGETS_CONF_DISPATCH
#define NPY_MTARGETS_CONF_DISPATCH(TEST, CALLBACK, ...)
"""


def configure_python(workspace: Workspace) -> None:
    """Replaces the Linux values in pyconfig.h with those that the runtime was built with."""
    variables = build_variables(workspace.libraries)
    header = workspace.python_headers / "pyconfig.h"
    macros = set(re.findall(r"#\s*(?:define|undef) ([A-Z]\w+)", header.read_text("utf-8")))
    # sysconfig records an undefined macro as 0.
    lines = [f"#define {name} {variables[name]}" for name in sorted(macros) if variables.get(name)]
    header.write_text("\n".join(["#pragma once", *lines, ""]), "utf-8")


def configure_numpy(workspace: Workspace) -> None:
    core = workspace.package / "_core"
    common = core / "src/common"
    fill(core / "config.h.in", PRIVATE_SETTINGS)
    fill(core / "include/numpy/_numpyconfig.h.in", PUBLIC_SETTINGS)
    fill(workspace.package / "__config__.py.in", SHOWN_SETTINGS)
    fill(workspace.source / "meson_cpu/main_config.h.in", CPU_SETTINGS).rename(common / "npy_cpu_dispatch_config.h")
    for source in DISPATCHED_LOOPS:
        header = common / Path(source).with_suffix(".h").name
        header.write_text(DISPATCH_HEADER.format(baseline="CALLBACK(__VA_ARGS__)"), "utf-8")
    for name in SIMD_SORTS:
        (common / f"{name}.dispatch.h").write_text(DISPATCH_HEADER.format(baseline=""), "utf-8")


def fill(template: Path, settings: Settings) -> Path:
    """Fills a Meson template, and returns the file that it writes beside it."""

    def define(match: re.Match[str]) -> str:
        return f"#define {match[1]} {settings[match[1]]}" if match[1] in settings else ""

    text = re.sub(r"#mesondefine (\w+)", define, template.read_text("utf-8"))
    filled = template.with_suffix("")
    filled.write_text(re.sub(r"@(\w+)@", lambda match: str(settings.get(match[1], "")), text), "utf-8")
    return filled
