// Stands in for <fenv.h>, with the float status flags in a variable, since wasm has none.
//
// Arithmetic still sets no flag, but those that numpy raises itself get through. That is how a singular inv()
// becomes LinAlgError, and how integer division by zero warns.
#pragma once

#define FE_DIVBYZERO 1
#define FE_OVERFLOW 2
#define FE_UNDERFLOW 4
#define FE_INVALID 8

#ifdef __cplusplus
extern "C" {
#endif

// One module raises a flag and another reads it. Weak and visible, the variable is linked as one for all.
__attribute__((weak, visibility("default"))) int numpy_float_status;

static inline int fetestexcept(int flags) {
    return numpy_float_status & flags;
}

static inline int feraiseexcept(int flags) {
    numpy_float_status |= flags;
    return 0;
}

static inline int feclearexcept(int flags) {
    numpy_float_status &= ~flags;
    return 0;
}

#ifdef __cplusplus
}
#endif
