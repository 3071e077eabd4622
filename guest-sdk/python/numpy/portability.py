"""The edits that let numpy run on WASI."""

from patching import Edit

ARRAY = "_core/src/multiarray"
FILE_HELPERS = "_core/include/numpy/npy_3kcompat.h"


def add_parameter(file: str, declaration: str) -> Edit:
    return Edit(file, f"{declaration})", f"{declaration}, void *unused)")


# Wasm traps on an indirect call with more arguments than the function declares, which native code gets away with.
# These are all such functions in the method and attribute tables. copy.copy(np.float64(1)) calls the first.
CALL_SIGNATURES = [
    add_parameter(f"{ARRAY}/scalartypes.c.src", "gentype___copy__(PyObject *self"),
    add_parameter(f"{ARRAY}/array_converter.c", "get_scalar_input(PyArrayArrayConverterObject *self"),
    add_parameter(f"{ARRAY}/array_method.c", "supports_unaligned(PyBoundArrayMethodObject *self"),
    add_parameter("_core/src/umath/_scaled_float_dtype.c", "sfloat___reduce__(PyArray_SFloatDescr *self"),
    Edit(
        f"{ARRAY}/multiarraymodule.c",
        "_get_castingimpl,\n        METH_VARARGS | METH_KEYWORDS",
        "_get_castingimpl,\n        METH_VARARGS",
    ),
]

# load, save, fromfile and tofile work on a duplicate of the file's descriptor, which WASI cannot make.
FILE_ACCESS = [
    Edit(FILE_HELPERS, "#include <stdio.h>", '#include "borrowed_stream.h"'),
    Edit(FILE_HELPERS, 'PyObject_CallMethod(os, "dup", "i", fd)', "PyLong_FromLong(fd)"),
    Edit(FILE_HELPERS, "handle = fdopen(fd2, mode)", "handle = open_borrowed_stream(fd2, mode)"),
]

PORTABILITY_EDITS = [*CALL_SIGNATURES, *FILE_ACCESS]
