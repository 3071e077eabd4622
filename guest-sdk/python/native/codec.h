// Values as JSON. The codec is in C because its fuel is part of a candidate's score.
//
// A plain message is one JSON value, with the tags that all languages know.
//
// A rich message passes between two Python guests. Each mutable object is numbered when it first
// appears, and is `{"$ref":n}` after that. The message is `[value, n, [contents], n, [contents], …]`:
// each pair gives an object new contents. That is how changed arguments go back, and how a structure
// deeper than JSON may be is sent.
//
// Lists, dicts, tuples and scalars are handled here, and all else by a Python object, `kinds`.
#pragma once

#include <string.h>

#include "python.h"

// The most that the host lets through.
#define MAX_DEPTH 100
#define MAX_MESSAGE (32 << 20)

// A message is rich if it has a list of `objects`. Of those, the ones that differ from `earlier` are sent again.
PyObject *encode_message(PyObject *value, PyObject *kinds, PyObject *objects, PyObject *earlier);
PyObject *decode_message(PyObject *message, PyObject *kinds, PyObject *objects);

// What each object holds now, to be a later message's `earlier`.
PyObject *contents_of_all(PyObject *objects, PyObject *kinds);

// A growing run of bytes. Once it has failed it takes no more, and an exception is set.
typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} Buffer;

bool grow(Buffer *buffer, size_t size);

// Where `size` more bytes go, or null.
static inline char *extend(Buffer *buffer, size_t size) {
    if (size > buffer->capacity - buffer->size && !grow(buffer, size)) return NULL;
    buffer->size += size;
    return buffer->data + buffer->size - size;
}

static inline void put(Buffer *buffer, const char *data, size_t size) {
    char *place = extend(buffer, size);
    if (place) memcpy(place, data, size);
}
