// Gives JavaScript the conversions that would be slow to write in it.
#include "engine.h"

NATIVE(native_to_utf8) {
    size_t size;
    const char *text = JS_ToCStringLen(ctx, &size, argv[0]);
    JSValue bytes = text ? JS_NewUint8ArrayCopy(ctx, (const uint8_t *)text, size) : JS_EXCEPTION;
    JS_FreeCString(ctx, text);
    return bytes;
}

NATIVE(native_from_utf8) {
    size_t size;
    const uint8_t *bytes = JS_GetUint8Array(ctx, &size, argv[0]);
    return bytes ? JS_NewStringLen(ctx, (const char *)bytes, size) : JS_EXCEPTION;
}

NATIVE(native_clone) {
    size_t size;
    uint8_t *bytes = JS_WriteObject(ctx, &size, argv[0], JS_WRITE_OBJ_REFERENCE);
    JSValue copy = bytes ? JS_ReadObject(ctx, bytes, size, JS_READ_OBJ_REFERENCE) : JS_EXCEPTION;
    js_free(ctx, bytes);
    return copy;
}

void add_values(JSContext *ctx, JSValueConst native) {
    static const JSCFunctionListEntry functions[] = {
        JS_CFUNC_DEF("toUtf8", 1, native_to_utf8),
        JS_CFUNC_DEF("fromUtf8", 1, native_from_utf8),
        JS_CFUNC_DEF("clone", 1, native_clone),
    };
    JS_SetPropertyFunctionList(ctx, native, functions, COUNT(functions));
}
