"""numpy's extension modules, with the sources and options of each, as its meson.build files give them."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Unit:
    """A source file and its options. Modules that name the same unit share one compilation."""

    source: str
    options: tuple[str, ...]
    variant: str = ""

    @property
    def object(self) -> str:
        return f"{self.source}{self.variant}.o"

    @property
    def is_cython(self) -> bool:
        return self.source.endswith(".pyx")

    @property
    def c_source(self) -> str:
        return str(PurePosixPath(self.source).with_suffix(".c")) if self.is_cython else self.source


def files(folder: str, names: str) -> list[str]:
    return [f"numpy/{folder}/{name}" for name in names.split()]


def units(sources: list[str], *options: str, variant: str = "") -> list[Unit]:
    return [Unit(source, options, variant) for source in sources]


CORE_SOURCES = [
    *files(
        "_core/src/common",
        """
        array_assign.c blas_utils.c gil_utils.c mem_overlap.c npy_argparse.c npy_cpu_dispatch.c npy_cpu_features.c
        npy_hashtable.cpp npy_import.c npy_longdouble.c numpyos.c ufunc_override.c
        """,
    ),
    *files(
        "_core/src/multiarray",
        """
        abstractdtypes.c alloc.c array_api_standard.c array_assign_array.c array_assign_scalar.c array_coercion.c
        array_converter.c array_method.c arrayfunction_override.c arrayobject.c arraytypes.c arraywrap.c buffer.c
        calculation.c common.c common_dtype.c compiled_base.c conversion_utils.c convert.c convert_datatype.c
        ctors.c datetime.c datetime_busday.c datetime_busdaycal.c datetime_strings.c descriptor.c dlpack.c dragon4.c
        dtype_transfer.c dtype_traversal.c dtypemeta.c einsum.cpp einsum_sumprod.c flagsobject.c fnv.c getset.c
        hashdescr.c item_selection.c iterators.c legacy_dtype_implementation.c lowlevel_strided_loops.c mapping.c
        methods.c multiarraymodule.c nditer_api.c nditer_constr.c nditer_pywrap.c nditer_templ.c npy_static_data.c
        number.c public_dtype_api.c refcount.c scalarapi.c scalartypes.c sequence.c shape.c strfuncs.c
        stringdtype/casts.cpp stringdtype/dtype.c stringdtype/static_string.c stringdtype/utf8_utils.c temp_elide.c
        textreading/conversions.c textreading/field_types.c textreading/growth.c textreading/readtext.c
        textreading/rows.c textreading/str_to_int.c textreading/stream_pyobject.c textreading/tokenize.cpp
        unique.cpp usertypes.c vdot.c
        """,
    ),
    *files(
        "_core/src/npysort",
        """
        binsearch.cpp heapsort.cpp mergesort.cpp quicksort.cpp radixsort.cpp selection.cpp timsort.cpp
        """,
    ),
    *files(
        "_core/src/umath",
        """
        _scaled_float_dtype.c clip.cpp dispatching.cpp extobj.c legacy_array_method.c loops.c matmul.c override.c
        reduction.c scalarmath.c special_integer_comparisons.cpp string_ufuncs.cpp stringdtype_ufuncs.cpp
        ufunc_object.c ufunc_type_resolution.c umathmodule.c wrapping_array_method.c
        """,
    ),
]
DISPATCHED_LOOPS = [
    *files("_core/src/multiarray", "argfunc.dispatch.c"),
    *files(
        "_core/src/umath",
        """
        loops_arithm_fp.dispatch.c loops_arithmetic.dispatch.c loops_autovec.dispatch.c loops_comparison.dispatch.c
        loops_exponent_log.dispatch.c loops_half.dispatch.c loops_hyperbolic.dispatch.cpp loops_logical.dispatch.cpp
        loops_minmax.dispatch.c loops_modulo.dispatch.c loops_trigonometric.dispatch.cpp loops_umath_fp.dispatch.c
        loops_unary.dispatch.c loops_unary_complex.dispatch.c loops_unary_fp.dispatch.c loops_unary_fp_le.dispatch.c
        """,
    ),
]

CORE_OPTIONS = (
    "-DNPY_INTERNAL_BUILD",
    "-DHAVE_NPY_CONFIG_H",
    *(f"-Inumpy/_core/src/{folder}" for folder in ("multiarray", "multiarray/stringdtype", "umath", "highway")),
)
# Vector instructions make the loops over arrays cheaper. Elsewhere they only cost compile time.
VECTORISE = "-msimd128"
RANDOM_OPTIONS = ("-DNPY_NO_DEPRECATED_API=0", "-Inumpy/random", "-Inumpy/random/src")
# How Cython compresses its strings depends on the Python that runs it.
CYTHON_OPTIONS = (*RANDOM_OPTIONS, "-DCYTHON_COMPRESS_STRINGS=0", "-O1")
# RandomState's frozen streams need the distributions with C's long as their integer.
LEGACY = "-DNP_RANDOM_LEGACY=1"

MATH = units(files("_core/src/npymath", "halffloat.cpp ieee754.c npy_math.c npy_math_complex.c"))
LAPACK = [
    *units(files("linalg/lapack_lite", "f2c.c f2c_config.c f2c_lapack.c python_xerbla.c")),
    *units(files("linalg/lapack_lite", "f2c_blas.c"), VECTORISE),
    *units(files("linalg/lapack_lite", "f2c_c_lapack.c f2c_d_lapack.c f2c_s_lapack.c f2c_z_lapack.c")),
]
DISTRIBUTIONS = units(
    files(
        "random/src/distributions",
        "distributions.c logfactorial.c random_hypergeometric.c random_mvhg_count.c random_mvhg_marginals.c",
    ),
    *RANDOM_OPTIONS,
)


def random_module(name: str, c_sources: str = "") -> list[Unit]:
    return [
        *units(files("random", f"{name}.pyx"), *CYTHON_OPTIONS),
        *units(files("random/src", c_sources), *RANDOM_OPTIONS),
        *DISTRIBUTIONS,
        *MATH,
    ]


# The modules that only numpy's tests import, linalg.lapack_lite among them, are left out.
MODULES = {
    "_core/_multiarray_umath": [
        *units(CORE_SOURCES, *CORE_OPTIONS),
        *units(DISPATCHED_LOOPS, *CORE_OPTIONS, VECTORISE),
        *MATH,
    ],
    "fft/_pocketfft_umath": [*units(files("fft", "_pocketfft_umath.cpp"), "-DPOCKETFFT_NO_MULTITHREADING"), *MATH],
    "linalg/_umath_linalg": [*units(files("linalg", "umath_linalg.cpp")), *LAPACK, *MATH],
    "random/_bounded_integers": random_module("_bounded_integers"),
    "random/_common": random_module("_common"),
    "random/_generator": random_module("_generator"),
    "random/_mt19937": random_module("_mt19937", "mt19937/mt19937.c mt19937/mt19937-jump.c"),
    "random/_pcg64": random_module("_pcg64", "pcg64/pcg64.c"),
    "random/_philox": random_module("_philox", "philox/philox.c"),
    "random/_sfc64": random_module("_sfc64", "sfc64/sfc64.c"),
    "random/bit_generator": random_module("bit_generator"),
    "random/mtrand": [
        *units(files("random", "mtrand.pyx"), *CYTHON_OPTIONS, LEGACY),
        *units(
            files("random/src", "distributions/distributions.c legacy/legacy-distributions.c"),
            *RANDOM_OPTIONS,
            LEGACY,
            variant=".legacy",
        ),
        *MATH,
    ],
}
