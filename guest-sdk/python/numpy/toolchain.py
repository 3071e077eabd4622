"""Compiles and links WebAssembly shared libraries with zig's clang and wasm-ld."""

from modules import Unit
from patching import Edit, apply_edits
from processes import Command, run_python, run_tool
from runtime import EXTENSION_SUFFIX, SHARED_LIBRARIES
from workspace import RECIPE, Workspace

BUILTINS = "builtins.o"
# zig's compiler-rt also defines sin, memcpy and the like, which would shadow those of the runtime's libc.
ONLY_BUILTINS = Edit("compiler_rt.zig", "if (!builtin.is_test) @export(", "if (name[0] == '_') @export(")
# These are copied into the source tree, where the compiler finds them by a relative path.
SUPPORT_FOLDER = "support"
SUPPORT_FILES = ("borrowed_stream.h", "fenv.h", "libcxx_config.h", "throw.c")
THROW = Unit(f"{SUPPORT_FOLDER}/throw.c", ())

# clang would work these out for constant arguments with the build machine's libm, whose last bit varies.
UNFOLDED_FUNCTIONS = "acos asin atan atan2 cos exp exp2 log log10 log1p log2 sin tan"

COMMON_OPTIONS = (
    "--target=wasm32-wasip1",
    "--no-default-config",
    "-O2",
    "-fPIC",
    "-fno-strict-aliasing",
    "-fvisibility=hidden",
    "-nostdinc",
    "-w",
    "-DNDEBUG",
    "-DNPY_DISABLE_OPTIMIZATION",
    "-D_GNU_SOURCE",
    "-D_WASI_EMULATED_SIGNAL",
    f"-I{SUPPORT_FOLDER}",
    *(f"-Inumpy/_core{folder}" for folder in ("", "/include", "/src/common", "/src/npymath")),
    *(f"-fno-builtin-{name}{width}" for name in UNFOLDED_FUNCTIONS.split() for width in ("", "f")),
)
C_OPTIONS = ("-std=c11",)
# The runtime cannot unwind, so no landing pads are made. See throw.c.
CPP_OPTIONS = ("-std=c++17", "-fno-rtti", "-fignore-exceptions", "-include", "libcxx_config.h")

C_HEADERS = ("include", "libc/include/wasm-wasi-musl", "libc/include/generic-musl")
CPP_HEADERS = ("libcxx/include", "libcxxabi/include", *C_HEADERS)


def copy_support_files(workspace: Workspace) -> None:
    folder = workspace.source / SUPPORT_FOLDER
    folder.mkdir()
    for name in SUPPORT_FILES:
        (folder / name).write_bytes((RECIPE / name).read_bytes())


def compile_builtins(workspace: Workspace) -> None:
    """Builds the helpers that clang calls for 128-bit and complex arithmetic."""
    apply_edits(workspace.zig_library, [ONLY_BUILTINS])
    options = ["-target", "wasm32-wasi", "-OReleaseFast", "-fPIC", "-fstrip", "-fno-builtin", "-fno-compiler-rt"]
    source = workspace.zig_library / "compiler_rt.zig"
    run_tool(
        workspace, "compiling compiler-rt", [workspace.zig, "build-obj", source, *options, f"-femit-bin={BUILTINS}"]
    )


def compile_unit(workspace: Workspace, unit: Unit) -> None:
    if unit.is_cython:
        run_python(workspace, f"translating {unit.source}", ["-m", "cython", "-3", unit.source, "-o", unit.c_source])
    language, headers = (CPP_OPTIONS, CPP_HEADERS) if unit.source.endswith(".cpp") else (C_OPTIONS, C_HEADERS)
    command: Command = [
        workspace.zig,
        "clang",
        *COMMON_OPTIONS,
        *language,
        *unit.options,
        f"-I{workspace.relative(workspace.python_headers)}",
        *(f"-isystem{workspace.relative(workspace.zig_library / folder)}" for folder in headers),
        *("-c", unit.c_source, "-o", unit.object),
    ]
    run_tool(workspace, f"compiling {unit.source}", command)


def link_module(workspace: Workspace, name: str, units: list[Unit]) -> None:
    command: Command = [
        workspace.zig,
        "wasm-ld",
        *("--shared", "--experimental-pic", "--no-entry", "--strip-all"),
        # The runtime's linker runs C++ static constructors only if it finds this export.
        "--export=__wasm_call_ctors",
        # A call with the wrong signature is only a warning, but traps when it runs.
        "--fatal-warnings",
        *(unit.object for unit in (*units, THROW)),
        BUILTINS,
        *(workspace.libraries / library for library in SHARED_LIBRARIES),
        *("-o", f"numpy/{name}{EXTENSION_SUFFIX}"),
    ]
    run_tool(workspace, f"linking numpy/{name}", command)
