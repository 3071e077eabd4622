// Turns values into JSON with tags. `JSON.stringify` would silently lose what JSON lacks.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"
// This header includes nothing that it needs.
#include "dtoa.h"

// Enough for any double.
#define NUMBER_SIZE 32

typedef struct {
    JSContext *ctx;
    char *data;
    size_t size, capacity;
    int depth;
    // The objects that are being written, outermost first.
    void *parents[MAX_DEPTH];
} Writer;

static bool write_value(Writer *writer, JSValueConst value);

static bool grow(Writer *writer, size_t more) {
    size_t needed = writer->size + more, capacity = needed + needed / 2 + 64;
    char *data = needed < more || capacity < needed ? NULL : realloc(writer->data, capacity);
    if (!data) return JS_ThrowOutOfMemory(writer->ctx), false;
    writer->data = data;
    writer->capacity = capacity;
    return true;
}

static inline bool reserve(Writer *writer, size_t more) {
    return writer->capacity - writer->size >= more || grow(writer, more);
}

static inline bool put(Writer *writer, const char *bytes, size_t size) {
    if (!reserve(writer, size)) return false;
    memcpy(writer->data + writer->size, bytes, size);
    writer->size += size;
    return true;
}

#define PUT(writer, literal) put(writer, literal, sizeof(literal) - 1)

static bool write_integer(Writer *writer, int64_t number) {
    if (!reserve(writer, NUMBER_SIZE)) return false;
    char *end = writer->data + writer->size;
    writer->size += number == (int32_t)number ? i32toa(end, (int32_t)number) : i64toa(end, number);
    return true;
}

static bool write_float(Writer *writer, double number) {
    if (isnan(number)) return PUT(writer, "{\"$float\":\"nan\"}");
    if (number == INFINITY) return PUT(writer, "{\"$float\":\"inf\"}");
    if (number == -INFINITY) return PUT(writer, "{\"$float\":\"-inf\"}");
    if (number == 0 && signbit(number)) return PUT(writer, "-0.0");
    bool safe = fabs(number) < 0x1p53;
    if (safe && number == trunc(number)) return write_integer(writer, (int64_t)number);
    if (!reserve(writer, NUMBER_SIZE)) return false;
    // Without an exponent, a large number would come back as a BigInt.
    JSDTOATempMem scratch;
    int format = JS_DTOA_FORMAT_FREE | (safe ? JS_DTOA_EXP_AUTO : JS_DTOA_EXP_ENABLED);
    writer->size += js_dtoa(writer->data + writer->size, number, 10, 0, format, &scratch);
    return true;
}

static bool write_escape(Writer *writer, unsigned unit) {
    if (unit == '\n') return PUT(writer, "\\n");
    if (unit == '"' || unit == '\\') return put(writer, (char[]){'\\', (char)unit}, 2);
    char escape[6] = {'\\', 'u'};
    for (int i = 0; i < 4; i++) escape[5 - i] = "0123456789abcdef"[unit >> 4 * i & 15];
    return put(writer, escape, sizeof escape);
}

static bool write_quoted(Writer *writer, const char *text, size_t size) {
    if (!PUT(writer, "\"")) return false;
    const char *unwritten = text;
    for (const uint8_t *at = (const uint8_t *)text, *end = at + size; at < end; at++) {
        unsigned unit = *at;
        if (unit >= ' ' && unit != '"' && unit != '\\' && unit != 0xED) continue;
        // QuickJS gives a lone surrogate three bytes, which are not UTF-8.
        if (unit == 0xED && at[1] < 0xA0) continue;
        if (!put(writer, unwritten, (const char *)at - unwritten)) return false;
        if (unit == 0xED) unit = 0xD000 | (at[1] & 63) << 6 | (at[2] & 63), at += 2;
        if (!write_escape(writer, unit)) return false;
        unwritten = (const char *)at + 1;
    }
    return put(writer, unwritten, text + size - unwritten) && PUT(writer, "\"");
}

static bool write_text(Writer *writer, JSValueConst value, bool (*write)(Writer *, const char *, size_t)) {
    size_t size;
    const char *text = JS_ToCStringLen(writer->ctx, &size, value);
    bool written = text && write(writer, text, size);
    JS_FreeCString(writer->ctx, text);
    return written;
}

static bool write_and_free(Writer *writer, JSValue value) {
    bool written = !JS_IsException(value) && write_value(writer, value);
    if (JS_VALUE_HAS_REF_COUNT(value)) JS_FreeValue(writer->ctx, value);
    return written;
}

static bool write_array(Writer *writer, JSValueConst array) {
    int64_t length;
    if (JS_GetLength(writer->ctx, array, &length) || !PUT(writer, "[")) return false;
    for (uint32_t i = 0; i < (uint32_t)length; i++) {
        if (i && !PUT(writer, ",")) return false;
        if (!write_and_free(writer, JS_GetPropertyUint32(writer->ctx, array, i))) return false;
    }
    return PUT(writer, "]");
}

static bool write_fields(Writer *writer, JSValueConst object) {
    JSContext *ctx = writer->ctx;
    JSPropertyEnum *fields;
    uint32_t count;
    if (JS_GetOwnPropertyNames(ctx, &fields, &count, object, JS_GPN_STRING_MASK | JS_GPN_ENUM_ONLY)) return false;
    bool written = PUT(writer, "{");
    size_t start = writer->size;
    for (uint32_t i = 0; written && i < count; i++) {
        JSValue value = JS_GetProperty(ctx, object, fields[i].atom);
        if (JS_IsUndefined(value)) continue;
        written = !JS_IsException(value) && (writer->size == start || PUT(writer, ",")) &&
                  write_and_free(writer, JS_AtomToString(ctx, fields[i].atom)) && PUT(writer, ":") &&
                  write_value(writer, value);
        JS_FreeValue(ctx, value);
    }
    JS_FreePropertyEnum(ctx, fields, count);
    return written && PUT(writer, "}");
}

static bool is_plain(JSContext *ctx, JSValueConst object) {
    // The class of `{}`, and of instances of a guest's own classes.
    static const JSClassID OBJECT_CLASS = 1;
    static JSAtom to_json;
    if (!to_json) to_json = JS_NewAtom(ctx, "toJSON");
    return JS_GetClassID(object) == OBJECT_CLASS && !JS_HasProperty(ctx, object, to_json);
}

// The rare kinds are left to JavaScript, which gives a stand-in or throws.
static bool write_unusual(Writer *writer, JSValueConst value) {
    JSValue stand_in = drive(writer->ctx, "standIn", 1, &value);
    if (JS_IsObject(stand_in) && JS_IsStrictEqual(writer->ctx, stand_in, value)) {
        JS_FreeValue(writer->ctx, stand_in);
        return write_fields(writer, value);
    }
    return write_and_free(writer, stand_in);
}

// A cycle always ends up too deep, so only then is it worth looking for one.
static bool refuse_depth(Writer *writer) {
    for (int outer = 0; outer < MAX_DEPTH; outer++) {
        for (int inner = outer + 1; inner < MAX_DEPTH; inner++) {
            if (writer->parents[outer] != writer->parents[inner]) continue;
            return JS_ThrowTypeError(writer->ctx, "a value that contains itself cannot cross between guests"), false;
        }
    }
    JS_ThrowTypeError(writer->ctx, "a value nested more than %d deep cannot cross between guests", MAX_DEPTH);
    return false;
}

static bool write_object(Writer *writer, JSValueConst object) {
    if (writer->depth == MAX_DEPTH) return refuse_depth(writer);
    writer->parents[writer->depth++] = JS_VALUE_GET_PTR(object);
    bool written = JS_IsArray(object)              ? write_array(writer, object)
                   : is_plain(writer->ctx, object) ? write_fields(writer, object)
                                                   : write_unusual(writer, object);
    writer->depth--;
    return written;
}

static bool write_value(Writer *writer, JSValueConst value) {
    if (JS_VALUE_GET_TAG(value) == JS_TAG_INT) return write_integer(writer, JS_VALUE_GET_INT(value));
    if (JS_IsNumber(value)) return write_float(writer, JS_VALUE_GET_FLOAT64(value));
    if (JS_IsString(value)) return write_text(writer, value, write_quoted);
    if (JS_IsObject(value)) return write_object(writer, value);
    if (JS_IsBool(value)) return JS_VALUE_GET_BOOL(value) ? PUT(writer, "true") : PUT(writer, "false");
    if (JS_IsNull(value) || JS_IsUndefined(value)) return PUT(writer, "null");
    return JS_IsBigInt(value) ? write_text(writer, value, put) : write_unusual(writer, value);
}

bool encode(JSContext *ctx, JSValueConst value, Bytes *json) {
    Writer writer = {.ctx = ctx};
    if (!write_value(&writer, value)) return free(writer.data), false;
    *json = (Bytes){writer.data, writer.size};
    return true;
}
