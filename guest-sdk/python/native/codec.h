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

#include "python.h"

// The most that the host lets through.
#define MAX_DEPTH 100
#define MAX_MESSAGE (32 << 20)

// encode(value, kinds), or encode(value, kinds, objects, earlier contents) for a rich message.
PyObject *encode(PyObject *module, PyObject *arguments);

// decode(bytes, kinds), or decode(bytes, kinds, objects) for a rich message.
PyObject *decode(PyObject *module, PyObject *arguments);

// contents(objects, kinds): what each holds now, so that `encode` can tell which have changed.
PyObject *all_contents(PyObject *module, PyObject *arguments);

// A growing run of bytes. Once it has failed it takes no more, and an exception is set.
typedef struct {
    char *data;
    size_t size, capacity;
    bool failed;
} Buffer;

// Room for `size` more bytes, or null.
char *reserve(Buffer *buffer, size_t size);
void put(Buffer *buffer, const char *data, size_t size);
