// Starts QuickJS, and hands each request of the host to lib/driver.js.
#include <string.h>

#include "engine.h"

// The linker is given STACK_SIZE. The margin is for C code that does not check its depth.
#define STACK_MARGIN (64 << 10)

// Reference counting frees most values, so a short call need not search for cycles at all.
#define FIRST_COLLECTION (4 << 20)

static JSContext *context;
static JSValue driver;

JSValue drive(JSContext *ctx, const char *function, int argc, JSValueConst *argv) {
    JSAtom name = JS_NewAtom(ctx, function);
    JSValue result = name == JS_ATOM_NULL ? JS_EXCEPTION : JS_Invoke(ctx, driver, name, argc, argv);
    JS_FreeAtom(ctx, name);
    return result;
}

// Hash tables are seeded before the snapshot, which must come out the same every time.
static int fixed_bytes(void *, uint8_t *bytes, size_t size) {
    for (size_t i = 0; i < size; i++) bytes[i] = (uint8_t)((i + 1) * 0x9E3779B1u >> 24);
    return 0;
}

static void track_rejection(JSContext *ctx, JSValueConst promise, JSValueConst reason, bool handled, void *) {
    JSValue result = drive(ctx, "trackRejection", 3, (JSValueConst[]){promise, reason, JS_NewBool(ctx, handled)});
    JS_FreeValue(ctx, JS_IsException(result) ? JS_GetException(ctx) : result);
}

static Outcome failure(const char *message) {
    return (Outcome){true, copy_bytes(message, strlen(message))};
}

static Outcome failure_from(JSContext *ctx, JSValue message) {
    const char *text = JS_IsException(message) ? NULL : JS_ToCString(ctx, message);
    if (!text) JS_FreeValue(ctx, JS_GetException(ctx));
    Outcome outcome = failure(text ? text : "InternalError: out of memory, or an exception that cannot be shown");
    JS_FreeCString(ctx, text);
    JS_FreeValue(ctx, message);
    return outcome;
}

static Outcome initialize(void) {
    JSRuntime *runtime = JS_NewRuntime3(&(JSRuntimeOptions){
        .version = JS_RUNTIME_OPTIONS_VERSION, .malloc_functions = &allocator, .random_bytes = fixed_bytes});
    JSContext *ctx = context = runtime ? JS_NewContext(runtime) : NULL;
    if (!ctx) return failure("QuickJS did not start");
    JS_SetMaxStackSize(runtime, STACK_SIZE - STACK_MARGIN);

    JSValue native = JS_NewObject(ctx);
    add_candidates(ctx, native);
    add_files(ctx, native);
    add_modules(ctx, native);
    add_process(ctx, native);
    add_values(ctx, native);
    driver = load_library(ctx, native);
    if (JS_IsException(driver)) return failure_from(ctx, JS_GetException(ctx));

    JS_SetHostPromiseRejectionTracker(runtime, track_rejection, NULL);
    JS_RunGC(runtime);
    JS_SetGCThreshold(runtime, FIRST_COLLECTION);
    return (Outcome){false, copy_bytes("null", 4)};
}

static Outcome serve(const char *handler, Bytes name, Bytes input) {
    JSContext *ctx = context;
    JSValue arguments[] = {JS_NewStringLen(ctx, name.data, name.size), decode(ctx, input)};
    bool decoded = !JS_IsException(arguments[0]) && !JS_IsException(arguments[1]);
    JSValue result = decoded ? drive(ctx, handler, 2, arguments) : JS_EXCEPTION;
    JS_FreeValue(ctx, arguments[0]);
    JS_FreeValue(ctx, arguments[1]);
    if (script_exited) result = finish_exit(ctx);

    Outcome outcome = {};
    if (JS_IsException(result) || !encode(ctx, result, &outcome.bytes)) {
        JSValue error = JS_GetException(ctx);
        outcome = failure_from(ctx, drive(ctx, "report", 1, &error));
        JS_FreeValue(ctx, error);
    }
    JS_FreeValue(ctx, result);
    return outcome;
}

Outcome runtime_call(Bytes function, Bytes input) {
    return serve("call", function, input);
}

// The first command is always `initialize`.
Outcome runtime_control(Bytes command, Bytes input) {
    return context ? serve("control", command, input) : initialize();
}
