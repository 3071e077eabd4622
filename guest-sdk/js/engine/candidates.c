// Gives JavaScript the host's `candidates` interface.
#include "engine.h"

// An instance's object holds its handle, which is never 0, until it is closed or collected.
static JSClassID instance_class;

typedef struct {
    int32_t given;
    uint64_t value;
} Limit;

// lib/candidate.js has checked that this is a number in range, or undefined.
static Limit limit_of(JSContext *ctx, JSValueConst value) {
    double number = 0;
    if (!JS_IsUndefined(value)) JS_ToFloat64(ctx, &number, value);
    return (Limit){!JS_IsUndefined(value), (uint64_t)number};
}

static int32_t handle_of(JSContext *ctx, JSValueConst instance) {
    int32_t handle = (int32_t)JS_GetOpaque(instance, instance_class);
    if (!handle) JS_ThrowTypeError(ctx, "this instance of the candidate is closed");
    return handle;
}

static void close_instance(JSRuntime *, JSValueConst instance) {
    int32_t handle = (int32_t)JS_GetOpaque(instance, instance_class);
    if (handle) candidate_drop(handle);
    JS_SetOpaque(instance, NULL);
}

static JSValue take_text(JSContext *ctx, Bytes bytes) {
    JSValue text = JS_NewStringLen(ctx, bytes.data, bytes.size);
    release(bytes);
    return text;
}

// Takes the values, of which any may be an exception.
static JSValue tuple(JSContext *ctx, int count, JSValue *values) {
    if (!JS_HasException(ctx)) return JS_NewArrayFrom(ctx, count, values);
    while (count) JS_FreeValue(ctx, values[--count]);
    return JS_EXCEPTION;
}

static JSValue cost_of(JSContext *ctx, Cost cost) {
    return tuple(ctx, 2, (JSValue[]){JS_NewNumber(ctx, cost.fuel), JS_NewNumber(ctx, cost.memory)});
}

static JSValue take_printed(JSContext *ctx, Printed printed) {
    return tuple(ctx, 2, (JSValue[]){take_text(ctx, printed.out), take_text(ctx, printed.err)});
}

// Calls a function of the driver that throws, and frees its arguments.
static JSValue throw_by(JSContext *ctx, const char *function, JSValue first, JSValue second) {
    if (!JS_HasException(ctx)) drive(ctx, function, 2, (JSValue[]){first, second});
    JS_FreeValue(ctx, first);
    JS_FreeValue(ctx, second);
    return JS_EXCEPTION;
}

static JSValue throw_failure(JSContext *ctx, Failure failure) {
    return throw_by(ctx, "throwFailure", take_text(ctx, failure.kind), take_text(ctx, failure.message));
}

NATIVE(native_start) {
    Limit fuel = limit_of(ctx, argv[0]), memory = limit_of(ctx, argv[1]);
    JSValue instance = JS_NewObjectClass(ctx, instance_class);
    if (JS_IsException(instance)) return instance;
    JS_SetOpaque(instance, (void *)candidate_start(fuel.given, fuel.value, memory.given, memory.value));
    return instance;
}

NATIVE(native_call) {
    Bytes input;
    if (!encode(ctx, argv[2], &input)) return JS_EXCEPTION;
    // Only now, since encoding runs getters, which could close the instance.
    int32_t handle = handle_of(ctx, argv[0]);
    size_t size;
    const char *function = handle ? JS_ToCStringLen(ctx, &size, argv[1]) : NULL;
    Answer answer;
    if (function) candidate_call(handle, function, size, input.data, input.size, &answer);
    release(input);
    if (!function) return JS_EXCEPTION;
    JS_FreeCString(ctx, function);
    if (answer.failed) return throw_failure(ctx, answer.failure);

    JSValue reply = decode(ctx, answer.reply);
    release(answer.reply);
    if (JS_IsException(reply)) return throw_by(ctx, "throwBadReply", JS_DupValue(ctx, argv[1]), JS_GetException(ctx));
    if (answer.reply.size >= LARGE_REPLY) candidate_accept();
    return reply;
}

NATIVE(native_cost) {
    int32_t handle = handle_of(ctx, argv[0]);
    if (!handle) return JS_EXCEPTION;
    Cost cost;
    candidate_cost(handle, &cost);
    return cost_of(ctx, cost);
}

NATIVE(native_printed) {
    int32_t handle = handle_of(ctx, argv[0]);
    if (!handle) return JS_EXCEPTION;
    Printed printed;
    candidate_printed(handle, &printed);
    return take_printed(ctx, printed);
}

NATIVE(native_close) {
    close_instance(NULL, argv[0]);
    return JS_UNDEFINED;
}

static JSValue run(JSContext *ctx, const Bytes *arguments, size_t count, JSValueConst *options) {
    size_t size;
    const uint8_t *input = JS_GetUint8Array(ctx, &size, options[0]);
    if (!input) return JS_EXCEPTION;
    Limit fuel = limit_of(ctx, options[1]), memory = limit_of(ctx, options[2]);
    Ending ending;
    candidate_run(arguments, count, (const char *)input, size, fuel.given, fuel.value, memory.given, memory.value,
                  &ending);
    if (ending.failed) return throw_failure(ctx, ending.failure);

    JSValue code = JS_NewUint32(ctx, ending.exit.code), printed = take_printed(ctx, ending.exit.printed);
    JSValue exit = tuple(ctx, 3, (JSValue[]){code, printed, cost_of(ctx, ending.exit.cost)});
    if (!JS_IsException(exit) && ending.exit.printed.out.size >= LARGE_REPLY) candidate_accept();
    return exit;
}

NATIVE(native_run) {
    size_t count = 0, wanted = argc - 3;
    Bytes *arguments = js_malloc(ctx, (wanted + 1) * sizeof *arguments);
    if (!arguments) return JS_EXCEPTION;
    for (; count < wanted; count++) {
        arguments[count].data = (char *)JS_ToCStringLen(ctx, &arguments[count].size, argv[3 + count]);
        if (!arguments[count].data) break;
    }
    JSValue exit = count == wanted ? run(ctx, arguments, count, argv) : JS_EXCEPTION;
    while (count) JS_FreeCString(ctx, arguments[--count].data);
    js_free(ctx, arguments);
    return exit;
}

NATIVE(native_accept) {
    candidate_accept();
    return JS_UNDEFINED;
}

NATIVE(native_blame) {
    size_t kind_size, message_size;
    const char *kind = JS_ToCStringLen(ctx, &kind_size, argv[0]);
    const char *message = kind ? JS_ToCStringLen(ctx, &message_size, argv[1]) : NULL;
    if (message) candidate_blame(kind, kind_size, message, message_size);
    JS_FreeCString(ctx, kind);
    JS_FreeCString(ctx, message);
    return message ? JS_UNDEFINED : JS_EXCEPTION;
}

void add_candidates(JSContext *ctx, JSValueConst native) {
    static const JSCFunctionListEntry functions[] = {
        JS_CFUNC_DEF("start", 2, native_start),   JS_CFUNC_DEF("call", 3, native_call),
        JS_CFUNC_DEF("cost", 1, native_cost),     JS_CFUNC_DEF("printed", 1, native_printed),
        JS_CFUNC_DEF("close", 1, native_close),   JS_CFUNC_DEF("run", 3, native_run),
        JS_CFUNC_DEF("accept", 0, native_accept), JS_CFUNC_DEF("blame", 2, native_blame),
    };
    JSRuntime *runtime = JS_GetRuntime(ctx);
    JS_NewClassID(runtime, &instance_class);
    JS_NewClass(runtime, instance_class, &(JSClassDef){.class_name = "Instance", .finalizer = close_instance});
    JS_SetPropertyFunctionList(ctx, native, functions, COUNT(functions));
}
