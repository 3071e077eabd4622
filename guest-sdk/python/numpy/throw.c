// Turns a C++ throw into a trap, since the runtime's libc++abi has no exceptions.
// numpy throws only when fft or unique runs out of memory.
#include <stddef.h>

void *__cxa_allocate_exception(size_t size) {
    __builtin_trap();
}

void __cxa_throw(void *exception, void *type, void *(*destructor)(void *)) {
    __builtin_trap();
}
