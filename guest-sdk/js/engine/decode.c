// Turns JSON with tags into values. `JSON.parse` would round big integers, and costs more fuel.
#include <string.h>

#include "engine.h"
// This header includes nothing that it needs.
#include "dtoa.h"

#define MAX_SAFE_INTEGER ((1ull << 53) - 1)

// Digits that always fit 64 bits.
#define MAX_DIGITS 19

typedef struct {
    JSContext *ctx;
    // The text ends with a NUL, at which every scan stops.
    char *at;
    int depth;
} Reader;

static JSValue read_value(Reader *reader);

static JSValue malformed(Reader *reader) {
    return JS_ThrowSyntaxError(reader->ctx, "the JSON is malformed");
}

static char peek(Reader *reader) {
    while (*reader->at <= ' ' && *reader->at > 0) reader->at++;
    return *reader->at;
}

static bool take(Reader *reader, char wanted) {
    if (peek(reader) != wanted) return false;
    reader->at++;
    return true;
}

static JSValue read_word(Reader *reader, const char *word, JSValue value) {
    while (*word) {
        if (*reader->at++ != *word++) return malformed(reader);
    }
    return value;
}

static JSValue read_big_integer(Reader *reader, const char *start) {
    JSValue digits = JS_NewStringLen(reader->ctx, start, reader->at - start);
    JSValue value = JS_IsException(digits) ? digits : drive(reader->ctx, "toBigInt", 1, &digits);
    JS_FreeValue(reader->ctx, digits);
    return value;
}

static char *read_digits(char *at, uint64_t *number) {
    for (unsigned digit; (digit = *at - '0') < 10; at++) *number = *number * 10 + digit;
    return at;
}

static JSValue read_number(Reader *reader) {
    char *start = reader->at;
    bool negative = *start == '-';
    uint64_t mantissa = 0;
    char *point = read_digits(start + negative, &mantissa);
    if (point == start + negative) return malformed(reader);
    char *end = reader->at = *point == '.' ? read_digits(point + 1, &mantissa) : point;
    bool exact = end - start <= MAX_DIGITS && mantissa <= MAX_SAFE_INTEGER;
    bool has_exponent = (*end | 0x20) == 'e';

    if (end == point && !has_exponent) {
        if (!exact) return read_big_integer(reader, start);
        return JS_NewInt64(reader->ctx, negative ? -(int64_t)mantissa : (int64_t)mantissa);
    }
    if (exact && !has_exponent) {
        // Both operands are exact, so the one division rounds correctly.
        double scale = negative ? -1 : 1;
        while (++point < end) scale *= 10;
        return JS_NewNumber(reader->ctx, (double)mantissa / scale);
    }
    JSATODTempMem scratch;
    return JS_NewNumber(reader->ctx, js_atod(start, (const char **)&reader->at, 10, 0, &scratch));
}

static JSValue read_string(Reader *reader) {
    char *start = reader->at, *end = start + 1;
    bool escaped = false;
    for (; *end != '"'; end++) {
        if (*end == '\\') escaped = true, end++;
        if (!*end) return malformed(reader);
    }
    reader->at = ++end;
    if (!escaped) return JS_NewStringLen(reader->ctx, start + 1, end - start - 2);

    char next = *end;
    *end = 0;
    JSValue string = JS_ParseJSON(reader->ctx, start, end - start, "JSON");
    *end = next;
    return string;
}

static JSAtom read_key(Reader *reader) {
    char *start = reader->at + 1, *end = start;
    while ((signed char)*end > 0 && *end != '"' && *end != '\\') end++;
    if (*end == '"') {
        reader->at = end + 1;
        return JS_NewAtomLen(reader->ctx, start, end - start);
    }
    JSValue key = read_string(reader);
    JSAtom atom = JS_IsException(key) ? JS_ATOM_NULL : JS_ValueToAtom(reader->ctx, key);
    JS_FreeValue(reader->ctx, key);
    return atom;
}

static JSValue read_array(Reader *reader) {
    JSContext *ctx = reader->ctx;
    if (take(reader, ']')) return JS_NewArray(ctx);
    // Making the array at once is several times cheaper than appending to it.
    JSValue few[16], *items = few, array = JS_EXCEPTION;
    size_t count = 0, capacity = COUNT(few);
    do {
        if (count == capacity) {
            JSValue *more = js_malloc(ctx, (capacity *= 2) * sizeof *items);
            if (!more) goto done;
            memcpy(more, items, count * sizeof *items);
            if (items != few) js_free(ctx, items);
            items = more;
        }
        if (JS_IsException(items[count++] = read_value(reader))) goto done;
    } while (take(reader, ','));
    if (take(reader, ']')) {
        array = JS_NewArrayFrom(ctx, count, items);
        count = 0;
    } else {
        malformed(reader);
    }
done:
    while (count) JS_FreeValue(ctx, items[--count]);
    if (items != few) js_free(ctx, items);
    return array;
}

static JSValue read_object(Reader *reader) {
    JSContext *ctx = reader->ctx;
    JSValue object = JS_NewObject(ctx);
    if (JS_IsException(object) || take(reader, '}')) return object;
    bool may_be_tag = peek(reader) == '"' && reader->at[1] == '$';
    do {
        if (peek(reader) != '"') goto malformed;
        JSAtom key = read_key(reader);
        if (key == JS_ATOM_NULL) goto failed;
        JSValue value = take(reader, ':') ? read_value(reader) : malformed(reader);
        // Defining, unlike setting, gives a key named `__proto__` no power.
        bool defined = !JS_IsException(value) && JS_DefinePropertyValue(ctx, object, key, value, JS_PROP_C_W_E) >= 0;
        JS_FreeAtom(ctx, key);
        if (!defined) goto failed;
    } while (take(reader, ','));
    if (!take(reader, '}')) goto malformed;
    if (!may_be_tag) return object;

    JSValue value = drive(ctx, "untag", 1, &object);
    JS_FreeValue(ctx, object);
    return value;
malformed:
    malformed(reader);
failed:
    JS_FreeValue(ctx, object);
    return JS_EXCEPTION;
}

static JSValue read_nested(Reader *reader, JSValue (*read)(Reader *)) {
    // The host wraps values that it has checked in a few more levels.
    if (++reader->depth > 2 * MAX_DEPTH) return JS_ThrowRangeError(reader->ctx, "the JSON is nested too deep");
    reader->at++;
    JSValue value = read(reader);
    reader->depth--;
    return value;
}

static JSValue read_value(Reader *reader) {
    switch (peek(reader)) {
    case '[': return read_nested(reader, read_array);
    case '{': return read_nested(reader, read_object);
    case '"': return read_string(reader);
    case 't': return read_word(reader, "true", JS_TRUE);
    case 'f': return read_word(reader, "false", JS_FALSE);
    case 'n': return read_word(reader, "null", JS_NULL);
    default: return read_number(reader);
    }
}

JSValue decode(JSContext *ctx, Bytes json) {
    char *text = js_strndup(ctx, json.data, json.size);
    if (!text) return JS_EXCEPTION;
    Reader reader = {ctx, text, 0};
    JSValue value = read_value(&reader);
    if (!JS_IsException(value) && peek(&reader)) {
        JS_FreeValue(ctx, value);
        value = malformed(&reader);
    }
    js_free(ctx, text);
    return value;
}
