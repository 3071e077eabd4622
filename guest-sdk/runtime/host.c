// The exports of runtime.wit, which pass each call on to the language's own code.
#include "host.h"

#include <stdlib.h>
#include <string.h>

#define EXPORT(name) __attribute__((export_name(name), visibility("default")))

static Outcome outcome;

// An empty list has no allocation behind it.
void release(Bytes bytes) {
    if (bytes.size) free(bytes.data);
}

Bytes copy_bytes(const char *data, size_t size) {
    char *copy = size ? malloc(size) : NULL;
    if (size && !copy) __builtin_trap();
    if (size) memcpy(copy, data, size);
    return (Bytes){copy, size};
}

static Outcome *serve(Outcome (*handler)(Bytes, Bytes), Bytes name, Bytes input) {
    // Freeing the last outcome here, and not in a post-return function, saves an entry into the guest.
    release(outcome.bytes);
    outcome = handler(name, input);
    release(name);
    release(input);
    return &outcome;
}

EXPORT("call") Outcome *export_call(char *name, size_t name_size, char *input, size_t input_size) {
    return serve(runtime_call, (Bytes){name, name_size}, (Bytes){input, input_size});
}

EXPORT("control") Outcome *export_control(char *name, size_t name_size, char *input, size_t input_size) {
    return serve(runtime_control, (Bytes){name, name_size}, (Bytes){input, input_size});
}

EXPORT("cabi_realloc") void *cabi_realloc(void *old, size_t old_size, size_t align, size_t size) {
    if (!size) return (void *)align;
    void *block = realloc(old_size ? old : NULL, size);
    if (!block) __builtin_trap();
    return block;
}
