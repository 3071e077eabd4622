#include "calls.h"

#include <string.h>

#include "codec.h"

// The status of a reply that holds a value, as in `_protocol.py`.
#define VALUE 0
#define STARTS_WITH_VALUE "[{\"$t\":[0,"

#define MAX_NAME 100

#define NAMES(each) each(_handle) each(_name) each(connection) each(number) each(ready) each(objects)
#define DECLARE(name) PyObject *name;
static struct {
    NAMES(DECLARE)
} names;

static Bytes bytes_of(PyObject *object) {
    Bytes bytes = {};
    PyBytes_AsStringAndSize(object, &bytes.data, (ptrdiff_t *)&bytes.size);
    return bytes;
}

// The attribute if it is a whole number, or else a negative one.
static long number_at(PyObject *owner, PyObject *name) {
    OWNED number = owner ? PyObject_GenericGetAttr(owner, name) : NULL;
    return number && IS(number, Long) ? PyLong_AsLong(number) : -1;
}

// Writes the function's name backwards from `end`. It is empty if the call cannot go the short way.
static Bytes spell_function(char *end, long handle, PyObject *name) {
    ptrdiff_t size;
    const char *text = handle >= 0 && name && IS(name, Unicode) ? PyUnicode_AsUTF8AndSize(name, &size) : NULL;
    if (!text || size > MAX_NAME) return (Bytes){};
    char *start = end;
    while (size) *--start = text[--size];
    *--start = '.';
    do *--start = (char)('0' + handle % 10);
    while (handle /= 10);
    *--start = '$';
    return (Bytes){start, end - start};
}

static bool is_small_value(PyObject *reply) {
    Bytes bytes = IS(reply, Bytes) ? bytes_of(reply) : (Bytes){};
    size_t start = sizeof STARTS_WITH_VALUE - 1;
    return bytes.size > start && bytes.size < LARGE_REPLY && !memcmp(bytes.data, STARTS_WITH_VALUE, start);
}

static PyObject *call_remote(PyObject *remote, PyObject *arguments, PyObject *keywords) {
    OWNED handle = PyObject_GenericGetAttr(remote, names._handle);
    OWNED name = handle ? PyObject_GenericGetAttr(remote, names._name) : NULL;
    OWNED connection = name ? PyObject_GenericGetAttr(handle, names.connection) : NULL;
    long instance = number_at(connection, names.ready);
    char room[MAX_NAME + 16];
    Bytes function = instance < 0 ? (Bytes){} : spell_function(room + sizeof room, number_at(handle, names.number), name);
    if (!function.size || (keywords && PyDict_Size(keywords))) {
        PyErr_Clear();
        return PyObject_CallMethod(remote, "_call", "OO", arguments, keywords ? keywords : NONE);
    }
    OWNED objects = PyList_New(0);
    OWNED message = objects ? encode_message(arguments, connection, objects, NULL) : NULL;
    if (!message) return NULL;
    // Encoding can run the evaluator's code, which may have closed the instance.
    if (number_at(connection, names.ready) != instance) {
        return PyErr_Occurred() ? NULL : PyObject_CallMethod(remote, "_call", "OO", arguments, NONE);
    }
    OWNED reply = exchange(instance, function, bytes_of(message));
    if (!reply) return NULL;
    if (!is_small_value(reply)) return PyObject_CallMethod(connection, "conclude", "OOs", reply, objects, "call");
    OWNED pair = decode_message(reply, connection, objects);
    if (pair && PyTuple_Size(pair) == 2) return Py_NewRef(PyTuple_GetItem(pair, 1));
    if (pair) PyErr_Format(PyExc_ValueError, "the message is malformed");
    return PyObject_CallMethod(connection, "refuse_reply", "N", PyErr_GetRaisedException());
}

PyObject *new_caller_class(void) {
#define INTERN(name) \
    if (!(names.name = PyUnicode_InternFromString(#name))) return NULL;
    NAMES(INTERN)
    static PyType_Slot slots[] = {{Py_tp_call, call_remote}, {}};
    static PyType_Spec specification = {"_wasmeval.Caller", .flags = Py_TPFLAGS_BASETYPE, .slots = slots};
    return PyType_FromSpec(&specification);
}

static bool is_digit(char letter) { return letter >= '0' && letter <= '9'; }

bool is_short_call(Bytes function) { return function.size > 2 && function.data[0] == '$' && is_digit(function.data[1]); }

// CPython caches a lookup by the name's address, so a name that is called again stays the same object.
static PyObject *name_of(Bytes text) {
    static PyObject *last;
    ptrdiff_t size;
    const char *spelling = last ? PyUnicode_AsUTF8AndSize(last, &size) : NULL;
    if (!spelling || (size_t)size != text.size || memcmp(spelling, text.data, size)) {
        OWNED former = last;
        last = PyUnicode_DecodeUTF8(text.data, text.size, NULL);
    }
    return last ? Py_NewRef(last) : NULL;
}

static PyObject *find_target(PyObject *server, Bytes function) {
    char *at = function.data + 1, *end = function.data + function.size;
    unsigned long number = 0;
    while (at < end - 1 && is_digit(*at)) number = number * 10 + (*at++ - '0');
    OWNED handle = PyLong_FromLongLong(number);
    OWNED name = handle ? name_of((Bytes){at + 1, end - at - 1}) : NULL;
    OWNED objects = name ? PyObject_GenericGetAttr(server, names.objects) : NULL;
    OWNED owner = objects ? PyObject_GetItem(objects, handle) : NULL;
    return owner ? PyObject_GetAttr(owner, name) : NULL;
}

// A status and a payload.
static PyObject *perform(PyObject *server, Bytes function, PyObject *arguments) {
    OWNED target = find_target(server, function);
    OWNED result = target ? PyObject_CallObject(target, arguments) : NULL;
    if (!result) return PyObject_CallMethod(server, "raised", "N", PyErr_GetRaisedException());
    if (PyType_GetFlags(target->type) & Py_TPFLAGS_TYPE_SUBCLASS) {
        return PyObject_CallMethod(server, "returned", "OO", target, result);
    }
    OWNED status = PyLong_FromLongLong(VALUE);
    return PyTuple_Pack(2, status, result);
}

PyObject *serve_short_call(PyObject *server, Bytes function, Bytes input) {
    OWNED message = PyBytes_FromStringAndSize(input.size ? input.data : "", input.size);
    OWNED objects = message ? PyList_New(0) : NULL;
    OWNED arguments = objects ? decode_message(message, server, objects) : NULL;
    OWNED earlier = arguments ? contents_of_all(objects, server) : NULL;
    OWNED answer = earlier ? perform(server, function, arguments) : NULL;
    PyObject *reply = answer ? encode_message(answer, server, objects, earlier) : NULL;
    return reply ? reply : PyObject_CallMethod(server, "explain", "N", PyErr_GetRaisedException());
}
