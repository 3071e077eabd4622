"""The edits that make numpy's default integer int64, as it is on the machines that users write their code on.

numpy ties that type to the size of a pointer, so on wasm32 `np.array([100000]) * 100000` would silently wrap.
The type of indices, intp, keeps its 32 bits.
"""

from patching import Edit

ARRAY = "_core/src/multiarray"
UFUNC = "_core/src/umath/ufunc_object.c"
LEGACY_RANDOM = "random/mtrand.pyx"


def widen(file: str, text: str, count: int = 1) -> Edit:
    """Makes `text` name 64-bit types, where it names ones as wide as a pointer."""
    wide = text.replace("INTP", "INT64").replace("intp", "int64").replace("Intp", "Int64")
    return Edit(file, text, wide, count)


# What a Python int, the type `int` and the name `np.int_` stand for.
PYTHON_INTEGERS = [
    widen(f"{ARRAY}/abstractdtypes.c", "PyArray_DescrFromType(NPY_INTP)", count=2),
    widen(f"{ARRAY}/abstractdtypes.c", "&PyArray_IntpDType", count=2),
    widen(f"{ARRAY}/convert_datatype.c", "default_dtype = PyArray_DescrNewFromType(NPY_INTP)"),
    widen(f"{ARRAY}/ctors.c", "dtype = PyArray_DescrFromType(NPY_INTP)"),
    widen(f"{ARRAY}/descriptor.c", "return PyArray_DescrFromType(NPY_INTP)"),
    Edit(f"{ARRAY}/multiarraymodule.c", "NPY_DEFAULT_INT", "NPY_INT64"),
    Edit(UFUNC, "PyArray_TYPE(out_op[i]) != NPY_LONG", "PyArray_TYPE(out_op[i]) != NPY_INT64"),
    widen(UFUNC, "*(npy_intp *)in = val"),
    widen(UFUNC, "dt = PyArray_DescrFromType(NPY_INTP)"),
    widen(UFUNC, "descr = PyArray_DescrFromType(NPY_INTP)"),
    widen("_core/_type_aliases.py", '"int_": "intp"'),
    widen("_core/_type_aliases.py", '"uint": "uintp"'),
    Edit("_array_api_info.py", '"integral": dtype(intp)', '"integral": dtype(int64)'),
]

# What sum and prod accumulate booleans and small integers in.
REDUCTIONS = [
    widen(UFUNC, "PyArray_ITEMSIZE(arr) < sizeof(npy_intp)"),
    widen(UFUNC, "typenum = NPY_INTP", count=2),
    widen(UFUNC, "typenum = NPY_UINTP"),
]

# put, repeat, choose, reduceat and others take only arrays that cast safely to intp.
# They must now take int64 too, and raise ValueError for a value that does not fit.
INDEX_ARGUMENTS = [
    Edit(
        f"{ARRAY}/ctors.c",
        "    if (!PyArray_CanCastArrayTo(arr, newtype, casting)) {",
        "    int narrows = casting != NPY_UNSAFE_CASTING\n"
        "            && oldtype->type_num == NPY_INT64 && newtype->type_num == NPY_INTP;\n"
        "    if (!narrows && !PyArray_CanCastArrayTo(arr, newtype, casting)) {",
    ),
    Edit(
        f"{ARRAY}/ctors.c",
        "int success = PyArray_CopyInto(ret, arr);",
        "int success = PyArray_AssignArray(ret, arr, NULL, narrows ? NPY_SAME_VALUE_CASTING : NPY_UNSAFE_CASTING);",
    ),
]

# np.random.randint and its kin return C's long. Their streams do not depend on its width.
RANDOM_INTEGERS = [
    Edit(LEGACY_RANDOM, 'np.dtype("long")', "np.dtype(np.int64)"),
    Edit(LEGACY_RANDOM, "size=size, dtype='l'", "size=size, dtype=np.int64"),
    Edit(LEGACY_RANDOM, "x.astype('l', ", "x.astype(np.int64, "),
    Edit(LEGACY_RANDOM, "astype(np.long, ", "astype(np.int64, "),
    Edit(LEGACY_RANDOM, "found = np.zeros(shape, dtype=np.long)", "found = np.zeros(shape, dtype=np.int64)"),
    Edit(LEGACY_RANDOM, "np.result_type(x, np.long)", "np.result_type(x, np.int64)"),
]

DEFAULT_INTEGER_EDITS = [*PYTHON_INTEGERS, *REDUCTIONS, *INDEX_ARGUMENTS, *RANDOM_INTEGERS]
