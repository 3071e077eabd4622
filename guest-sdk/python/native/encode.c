// Writes the messages that codec.h describes.
#include <math.h>
#include <string.h>

#include "codec.h"

// From this depth on, the contents of a mutable object are sent after the value, at the top again.
#define DEFERRING_DEPTH 40

#define PUT(text) put(&encoder->out, text, sizeof text - 1)

typedef struct {
    Buffer out;
    PyObject *kinds;
    // Null in a plain message.
    PyObject *objects;
    // An open hash table of each object's number, plus one.
    uint32_t *numbers;
    size_t slots;
    // The numbers of objects whose contents are still to be sent.
    Buffer deferred;
} Encoder;

static bool write_value(Encoder *, PyObject *, int depth);

__attribute__((noinline)) bool grow(Buffer *buffer, size_t size) {
    if (buffer->failed) return false;
    bool too_large = size > MAX_MESSAGE - buffer->size;
    size_t capacity = 2 * (buffer->size + size) + 64;
    if (capacity > MAX_MESSAGE) capacity = MAX_MESSAGE;
    char *grown = too_large ? NULL : PyMem_Realloc(buffer->data, capacity);
    if (!grown) {
        too_large ? PyErr_Format(PyExc_ValueError, "the value is over the limit of 32 MiB") : PyErr_NoMemory();
        buffer->failed = true;
        buffer->capacity = buffer->size;
        return false;
    }
    buffer->data = grown;
    buffer->capacity = capacity;
    return true;
}

static void put_integer(Encoder *encoder, long long value) {
    unsigned long long rest = value < 0 ? 0 - (unsigned long long)value : (unsigned long long)value;
    size_t size = 1 + (value < 0);
    for (unsigned long long bound = 10; bound <= rest; bound *= 10) size++;
    char *start = extend(&encoder->out, size);
    if (!start) return;
    *start = '-';
    do start[--size] = (char)('0' + rest % 10);
    while (rest /= 10);
}

static void put_hex(Encoder *encoder, uint64_t value, int count) {
    char digits[16];
    for (int at = count; at--; value >>= 4) digits[at] = "0123456789abcdef"[value & 15];
    put(&encoder->out, digits, count);
}

static bool write_string(Encoder *encoder, PyObject *string) {
    ptrdiff_t size;
    OWNED with_surrogates = NULL;
    char *text = (char *)PyUnicode_AsUTF8AndSize(string, &size);
    if (!text) {
        PyErr_Clear();
        with_surrogates = PyUnicode_AsEncodedString(string, "utf-8", "surrogatepass");
        if (!with_surrogates || PyBytes_AsStringAndSize(with_surrogates, &text, &size) < 0) return false;
    }
    PUT("\"");
    const unsigned char *at = (unsigned char *)text, *end = at + size, *run = at;
    for (; at < end; at++) {
        unsigned code = *at;
        if (code >= ' ' && code != '"' && code != '\\' && (code != 0xed || at[1] < 0xa0)) continue;
        put(&encoder->out, (char *)run, at - run);
        if (code == 0xed) {
            code = 0xd000 | (at[1] & 63) << 6 | (at[2] & 63);
            at += 2;
        }
        PUT("\\u");
        put_hex(encoder, code, 4);
        run = at + 1;
    }
    put(&encoder->out, (char *)run, end - run);
    PUT("\"");
    return !encoder->out.failed;
}

static bool write_integer(Encoder *encoder, PyObject *integer) {
    int overflow;
    long long value = PyLong_AsLongLongAndOverflow(integer, &overflow);
    if (!overflow) {
        put_integer(encoder, value);
        return true;
    }
    // Decimal takes quadratic time, and Python refuses it past 4,300 digits.
    OWNED digits = encoder->objects ? PyNumber_ToBase(integer, 16) : PyObject_Str(integer);
    ptrdiff_t size;
    const char *text = digits ? PyUnicode_AsUTF8AndSize(digits, &size) : NULL;
    if (!text) return false;
    if (encoder->objects) PUT("{\"$int\":\"");
    put(&encoder->out, text, size);
    if (encoder->objects) PUT("\"}");
    return true;
}

static bool write_float(Encoder *encoder, double value) {
    if (encoder->objects) {
        // The bits cost a fortieth of the shortest digits.
        uint64_t bits;
        memcpy(&bits, &value, sizeof bits);
        PUT("{\"$f\":\"");
        put_hex(encoder, bits, 16);
        PUT("\"}");
        return true;
    }
    char *digits = PyOS_double_to_string(value, 'r', 0, Py_DTSF_ADD_DOT_0, NULL);
    if (!digits) return false;
    if (!isfinite(value)) PUT("{\"$float\":\"");
    put(&encoder->out, digits, strlen(digits));
    if (!isfinite(value)) PUT("\"}");
    PyMem_Free(digits);
    return true;
}

// `kinds` runs Python code, which may change a list while it is written.
static bool write_items(Encoder *encoder, PyObject *sequence, int depth) {
    bool is_list = IS(sequence, List);
    PUT("[");
    for (ptrdiff_t at = 0; at < (is_list ? LIST(sequence)->size : PyTuple_Size(sequence)); at++) {
        OWNED item = Py_NewRef(is_list ? LIST(sequence)->items[at] : PyTuple_GetItem(sequence, at));
        if (at) PUT(",");
        if (!write_value(encoder, item, depth + 1)) return false;
    }
    PUT("]");
    return true;
}

// An object's contents as a new list. A dict's keys and values take turns.
static PyObject *contents(PyObject *object, PyObject *kinds) {
    if (IS(object, List)) return PyList_GetSlice(object, 0, LIST(object)->size);
    if (!IS(object, Dict)) {
        OWNED found = PyObject_CallMethod(kinds, "contents", "(O)", object);
        if (found && !IS(found, List)) return PyErr_Format(PyExc_TypeError, "contents must be a list");
        return found ? Py_NewRef(found) : NULL;
    }
    OWNED flat = PyList_New(0);
    PyObject *key, *value;
    for (ptrdiff_t at = 0; flat && PyDict_Next(object, &at, &key, &value);) {
        if (PyList_Append(flat, key) < 0 || PyList_Append(flat, value) < 0) return NULL;
    }
    return flat ? Py_NewRef(flat) : NULL;
}

static bool write_contents(Encoder *encoder, PyObject *object, int depth) {
    OWNED items = contents(object, encoder->kinds);
    return items && write_items(encoder, items, depth);
}

// Whether a dict can be a JSON object that no decoder takes for a tag.
static bool has_plain_keys(Encoder *encoder, PyObject *dict) {
    PyObject *key;
    for (ptrdiff_t at = 0; PyDict_Next(dict, &at, &key, NULL);) {
        if (!IS(key, Unicode)) return false;
        if (!encoder->objects) continue;
        const char *text = PyUnicode_AsUTF8AndSize(key, NULL);
        if (!text) PyErr_Clear();
        if (!text || *text == '$') return false;
    }
    return true;
}

static bool write_fields(Encoder *encoder, PyObject *dict, int depth) {
    OWNED flat = contents(dict, encoder->kinds);
    if (!flat) return false;
    PUT("{");
    for (ptrdiff_t at = 0; at < LIST(flat)->size; at += 2) {
        if (at) PUT(",");
        if (!write_string(encoder, LIST(flat)->items[at])) return false;
        PUT(":");
        if (!write_value(encoder, LIST(flat)->items[at + 1], depth + 1)) return false;
    }
    PUT("}");
    return true;
}

// The slot that has the object's number, or the empty one where it belongs.
static uint32_t *slot_of(Encoder *encoder, PyObject *object) {
    for (size_t at = ((uintptr_t)object >> 3) * 2654435761u >> 7;; at++) {
        uint32_t *slot = &encoder->numbers[at & (encoder->slots - 1)];
        if (!*slot || LIST(encoder->objects)->items[*slot - 1] == object) return slot;
    }
}

// Makes the table hold all objects, with room to spare.
static bool index_objects(Encoder *encoder) {
    List *objects = LIST(encoder->objects);
    while (encoder->slots <= 4 * (size_t)objects->size) encoder->slots *= 2;
    PyMem_Free(encoder->numbers);
    if (!(encoder->numbers = PyMem_Calloc(encoder->slots, sizeof(uint32_t)))) return PyErr_NoMemory();
    for (ptrdiff_t at = 0; at < objects->size; at++) *slot_of(encoder, objects->items[at]) = at + 1;
    return true;
}

// Writes a mutable object that has not been sent before. `header` is null for a list or a dict.
static bool write_new(Encoder *encoder, PyObject *object, PyObject *header, int depth) {
    uint32_t number = LIST(encoder->objects)->size;
    if (PyList_Append(encoder->objects, object) < 0) return false;
    *slot_of(encoder, object) = number + 1;
    if (2 * number > encoder->slots && !index_objects(encoder)) return false;
    bool defers = depth >= DEFERRING_DEPTH;
    if (defers) put(&encoder->deferred, (char *)&number, sizeof number);

    if (header) {
        PUT("{\"$new\":[");
        if (!write_value(encoder, header, depth + 2)) return false;
        if (!defers) PUT(",");
        if (!defers && !write_contents(encoder, object, depth + 2)) return false;
        PUT("]}");
    } else if (defers) {
        IS(object, List) ? PUT("[]") : PUT("{}");
    } else if (IS(object, List)) {
        return write_items(encoder, object, depth);
    } else if (has_plain_keys(encoder, object)) {
        return write_fields(encoder, object, depth);
    } else {
        PUT("{\"$dict\":");
        if (!write_contents(encoder, object, depth + 1)) return false;
        PUT("}");
    }
    return !encoder->deferred.failed;
}

// `kinds.describe` gives a tag and a payload. With no tag, the payload stands in for the value.
static bool write_described(Encoder *encoder, PyObject *value, int depth) {
    OWNED described = PyObject_CallMethod(encoder->kinds, "describe", "(O)", value);
    const char *tag;
    PyObject *payload;
    if (!described || !PyArg_ParseTuple(described, "zO", &tag, &payload)) return false;
    if (!tag) return write_value(encoder, payload, depth);
    if (encoder->objects && !strcmp(tag, "new")) return write_new(encoder, value, payload, depth);
    PUT("{\"$");
    put(&encoder->out, tag, strlen(tag));
    PUT("\":");
    // A payload's own tuple needs no tag.
    if (!(IS(payload, Tuple) ? write_items : write_value)(encoder, payload, depth + 1)) return false;
    PUT("}");
    return true;
}

static bool write_container(Encoder *encoder, PyObject *value, int depth) {
    if (depth > MAX_DEPTH - 3) return PyErr_Format(PyExc_ValueError, "the value holds itself, or is nested too deep");
    if (!encoder->objects) {
        if (IS(value, List) || IS(value, Tuple)) return write_items(encoder, value, depth);
        if (IS(value, Dict) && has_plain_keys(encoder, value)) return write_fields(encoder, value, depth);
        return write_described(encoder, value, depth);
    }
    if (IS(value, Tuple)) {
        PUT("{\"$t\":");
        if (!write_items(encoder, value, depth + 1)) return false;
        PUT("}");
        return true;
    }
    if (!encoder->numbers && !index_objects(encoder)) return false;
    uint32_t known = *slot_of(encoder, value);
    if (known) {
        PUT("{\"$ref\":");
        put_integer(encoder, known - 1);
        PUT("}");
        return true;
    }
    if (IS(value, List) || IS(value, Dict)) return write_new(encoder, value, NULL, depth);
    return write_described(encoder, value, depth);
}

static bool write_value(Encoder *encoder, PyObject *value, int depth) {
    bool written = true;
    if (encoder->out.failed) return false;
    if (IS(value, Long)) written = write_integer(encoder, value);
    else if (IS(value, Unicode)) written = write_string(encoder, value);
    else if (IS(value, Float)) written = write_float(encoder, PyFloat_AsDouble(value));
    else if (value == NONE) PUT("null");
    else if (value == &_Py_TrueStruct) PUT("true");
    else if (value == &_Py_FalseStruct) PUT("false");
    else written = write_container(encoder, value, depth);
    return written && !encoder->out.failed;
}

// Buffers give new bytes each time that they are asked, so those are compared by value.
static bool are_same(List *now, List *earlier) {
    enum { EQUAL = 2 };
    if (now->size != earlier->size) return false;
    for (ptrdiff_t at = 0; at < now->size; at++) {
        PyObject *a = now->items[at], *b = earlier->items[at];
        if (a != b && !(IS(a, Bytes) && IS(b, Bytes) && PyObject_RichCompareBool(a, b, EQUAL) == 1)) return false;
    }
    return true;
}

// Sends the contents of an object, unless they are the same as `earlier`.
static bool write_update(Encoder *encoder, uint32_t number, PyObject *earlier) {
    PyObject *object = LIST(encoder->objects)->items[number];
    OWNED now = IS(object, List) ? Py_NewRef(object) : contents(object, encoder->kinds);
    if (!now || (earlier && are_same(LIST(now), LIST(earlier)))) return now;
    PUT(",");
    put_integer(encoder, number);
    PUT(",");
    return write_items(encoder, now, 1);
}

static bool write_rich(Encoder *encoder, PyObject *value, List *earlier) {
    ptrdiff_t known = earlier ? earlier->size : 0;
    if (known > LIST(encoder->objects)->size) return PyErr_Format(PyExc_ValueError, "too few objects");
    PUT("[");
    if (!write_value(encoder, value, 1)) return false;
    for (ptrdiff_t number = 0; number < known; number++) {
        if (!IS(earlier->items[number], List)) return PyErr_Format(PyExc_TypeError, "contents must be a list");
        if (!write_update(encoder, number, earlier->items[number])) return false;
    }
    for (size_t at = 0; at < encoder->deferred.size; at += sizeof(uint32_t)) {
        if (!write_update(encoder, *(uint32_t *)(encoder->deferred.data + at), NULL)) return false;
    }
    PUT("]");
    return !encoder->out.failed;
}

PyObject *encode_message(PyObject *value, PyObject *kinds, PyObject *objects, PyObject *earlier) {
    Encoder encoder = {.kinds = kinds, .objects = objects, .slots = 8};
    bool written = objects ? write_rich(&encoder, value, LIST(earlier)) : write_value(&encoder, value, 0);
    PyObject *message = written ? PyBytes_FromStringAndSize(encoder.out.data, encoder.out.size) : NULL;
    PyMem_Free(encoder.out.data);
    if (encoder.deferred.data) PyMem_Free(encoder.deferred.data);
    if (encoder.numbers) PyMem_Free(encoder.numbers);
    return message;
}

PyObject *contents_of_all(PyObject *objects, PyObject *kinds) {
    OWNED all = PyList_New(0);
    for (ptrdiff_t at = 0; all && at < LIST(objects)->size; at++) {
        OWNED one = contents(LIST(objects)->items[at], kinds);
        if (!one || PyList_Append(all, one) < 0) return NULL;
    }
    return all ? Py_NewRef(all) : NULL;
}
