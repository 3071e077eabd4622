// Gives JavaScript its instance's random numbers, clock and exit.
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "engine.h"

bool script_exited;

static int32_t script_exit_code;
static bool is_script;
static uint64_t random_state;

NATIVE(native_reseed) {
    if (getentropy(&random_state, sizeof random_state)) return JS_ThrowInternalError(ctx, "there is no random source");
    return JS_UNDEFINED;
}

// SplitMix64, for which every state is a good one.
NATIVE(native_random) {
    uint64_t bits = random_state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return JS_NewFloat64(ctx, (double)((bits ^ bits >> 31) >> 11) * 0x1p-53);
}

NATIVE(native_now) {
    struct timespec now = {};
    clock_gettime(CLOCK_MONOTONIC, &now);
    return JS_NewFloat64(ctx, (double)now.tv_sec * 1e3 + now.tv_nsec / 1e6);
}

NATIVE(native_set_script) {
    is_script = JS_ToBool(ctx, argv[0]);
    return JS_UNDEFINED;
}

static int always(JSContext *, void *) {
    return 1;
}

NATIVE(native_exit) {
    if (!script_exited && JS_ToInt32(ctx, &script_exit_code, argv[0])) return JS_EXCEPTION;
    if (!is_script) _Exit(script_exit_code);
    // WASI 0.2 can only exit with 0 or 1, so a script unwinds to `runtime_control` with its code.
    script_exited = true;
    // A promise's executor swallows even this error, and the handler stops what runs after that.
    JS_SetInterruptHandler(JS_GetRuntime(ctx), always, NULL);
    JSValue error = JS_NewError(ctx);
    JS_SetUncatchableError(ctx, error);
    return JS_Throw(ctx, error);
}

JSValue finish_exit(JSContext *ctx) {
    JS_SetInterruptHandler(JS_GetRuntime(ctx), NULL, NULL);
    JS_FreeValue(ctx, JS_GetException(ctx));
    return drive(ctx, "afterExit", 1, (JSValue[]){JS_NewInt32(ctx, script_exit_code)});
}

void add_process(JSContext *ctx, JSValueConst native) {
    static const JSCFunctionListEntry functions[] = {
        JS_CFUNC_DEF("reseed", 0, native_reseed),
        JS_CFUNC_DEF("random", 0, native_random),
        JS_CFUNC_DEF("now", 0, native_now),
        JS_CFUNC_DEF("exit", 1, native_exit),
        JS_CFUNC_DEF("setScript", 1, native_set_script),
    };
    JS_SetPropertyFunctionList(ctx, native, functions, COUNT(functions));
}
