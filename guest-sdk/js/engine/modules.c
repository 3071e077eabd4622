// Parses and runs modules: the runtime's own, which are built in, and the guest's.
#include <stdlib.h>
#include <string.h>

#include "engine.h"

// Reading these from files would leave WASI handles in the snapshot.
static const struct {
    const char *path, *source;
} library[] = {
    {"/runtime/api.js", (const char[]){
#embed "../lib/api.js" suffix(, 0)
    }},
    {"/runtime/candidate.js", (const char[]){
#embed "../lib/candidate.js" suffix(, 0)
    }},
    {"/runtime/console.js", (const char[]){
#embed "../lib/console.js" suffix(, 0)
    }},
    {"/runtime/crossing.js", (const char[]){
#embed "../lib/crossing.js" suffix(, 0)
    }},
    {"/runtime/driver.js", (const char[]){
#embed "../lib/driver.js" suffix(, 0)
    }},
    {"/runtime/fs.js", (const char[]){
#embed "../lib/fs.js" suffix(, 0)
    }},
    {"/runtime/globals.js", (const char[]){
#embed "../lib/globals.js" suffix(, 0)
    }},
    {"/runtime/imports.js", (const char[]){
#embed "../lib/imports.js" suffix(, 0)
    }},
    {"/runtime/inspect.js", (const char[]){
#embed "../lib/inspect.js" suffix(, 0)
    }},
    {"/runtime/process.js", (const char[]){
#embed "../lib/process.js" suffix(, 0)
    }},
    {"/runtime/proposal.js", (const char[]){
#embed "../lib/proposal.js" suffix(, 0)
    }},
    {"/runtime/request.js", (const char[]){
#embed "../lib/request.js" suffix(, 0)
    }},
    {"/runtime/text.js", (const char[]){
#embed "../lib/text.js" suffix(, 0)
    }},
    {"/runtime/traceback.js", (const char[]){
#embed "../lib/traceback.js" suffix(, 0)
    }},
    {"/runtime/wasmeval.js", (const char[]){
#embed "../lib/wasmeval.js" suffix(, 0)
    }},
};

static JSValue entry;

static JSValue parse(JSContext *ctx, const char *path, const char *source, size_t size) {
    return JS_Eval(ctx, source, size, path, JS_EVAL_TYPE_MODULE | JS_EVAL_FLAG_COMPILE_ONLY);
}

// The context keeps every module alive.
static JSModuleDef *definition(JSContext *ctx, JSValue module) {
    if (JS_IsException(module)) return NULL;
    JS_FreeValue(ctx, module);
    return JS_VALUE_GET_PTR(module);
}

// Runs every pending job, and returns what `value` then stands for.
static JSValue settle(JSContext *ctx, JSValueConst value) {
    bool is_promise = JS_IsPromise(value);
    if (is_promise) JS_PromiseMarkAsHandled(ctx, value);
    JSContext *job_context;
    for (int ran = 1; ran && !script_exited;) {
        ran = JS_ExecutePendingJob(JS_GetRuntime(ctx), &job_context);
        if (ran < 0) return JS_EXCEPTION;
    }
    if (!is_promise) return JS_DupValue(ctx, value);
    switch (JS_PromiseState(ctx, value)) {
    case JS_PROMISE_FULFILLED: return JS_PromiseResult(ctx, value);
    case JS_PROMISE_REJECTED: return JS_Throw(ctx, JS_PromiseResult(ctx, value));
    default: return JS_ThrowPlainError(ctx, "a promise is awaited that nothing is left to settle");
    }
}

// Returns the module's exports.
static JSValue run(JSContext *ctx, JSValueConst module) {
    JSValue promise = JS_EvalFunction(ctx, JS_DupValue(ctx, module));
    JSValue result = JS_IsException(promise) ? promise : settle(ctx, promise);
    JS_FreeValue(ctx, promise);
    return JS_IsException(result) ? result : JS_GetModuleNamespace(ctx, JS_VALUE_GET_PTR(module));
}

static JSValue parse_file(JSContext *ctx, const char *path) {
    Bytes source;
    if (!read_file(path, &source)) return throw_errno(ctx, path);
    JSValue module = parse(ctx, path, source.data, source.size);
    free(source.data);
    if (JS_IsException(module)) return module;

    JSValue meta = JS_GetImportMeta(ctx, JS_VALUE_GET_PTR(module));
    if (JS_IsException(meta)) return meta;
    JS_SetPropertyStr(ctx, meta, "filename", JS_NewString(ctx, path));
    JS_SetPropertyStr(ctx, meta, "dirname", JS_NewStringLen(ctx, path, strrchr(path, '/') - path));
    JS_FreeValue(ctx, meta);
    return module;
}

static JSModuleDef *load_file(JSContext *ctx, const char *path, void *) {
    return definition(ctx, parse_file(ctx, path));
}

static char *resolve(JSContext *ctx, const char *importer, const char *specifier, void *) {
    JSValue names[] = {JS_NewString(ctx, importer), JS_NewString(ctx, specifier)};
    bool failed = JS_IsException(names[0]) || JS_IsException(names[1]);
    JSValue path = failed ? JS_EXCEPTION : drive(ctx, "resolve", 2, names);
    const char *text = JS_IsException(path) ? NULL : JS_ToCString(ctx, path);
    char *copy = text ? js_strdup(ctx, text) : NULL;
    JS_FreeCString(ctx, text);
    JS_FreeValue(ctx, path);
    JS_FreeValue(ctx, names[0]);
    JS_FreeValue(ctx, names[1]);
    return copy;
}

static JSValue parse_built_in(JSContext *ctx, const char *path) {
    for (size_t i = 0; i < COUNT(library); i++) {
        if (!strcmp(path, library[i].path)) return parse(ctx, path, library[i].source, strlen(library[i].source));
    }
    return JS_ThrowReferenceError(ctx, "%s is not built in", path);
}

static JSModuleDef *load_built_in(JSContext *ctx, const char *path, void *) {
    return definition(ctx, parse_built_in(ctx, path));
}

static int export_native(JSContext *ctx, JSModuleDef *module) {
    return JS_SetModuleExport(ctx, module, "default", JS_GetModulePrivateValue(ctx, module));
}

JSValue load_library(JSContext *ctx, JSValue native) {
    JSModuleDef *module = JS_NewCModule(ctx, "/runtime/native.js", export_native);
    if (!module || JS_AddModuleExport(ctx, module, "default")) return JS_EXCEPTION;
    JS_SetModulePrivateValue(ctx, module, native);

    JS_SetModuleLoaderFunc(JS_GetRuntime(ctx), NULL, load_built_in, NULL);
    JSValue driver = parse_built_in(ctx, "/runtime/driver.js");
    JS_SetModuleLoaderFunc(JS_GetRuntime(ctx), resolve, load_file, NULL);
    return JS_IsException(driver) ? driver : run(ctx, driver);
}

NATIVE(native_parse_entry) {
    const char *path = JS_ToCString(ctx, argv[0]);
    entry = path ? parse_file(ctx, path) : JS_EXCEPTION;
    JS_FreeCString(ctx, path);
    return JS_IsException(entry) ? entry : JS_UNDEFINED;
}

NATIVE(native_run_entry) {
    return run(ctx, entry);
}

NATIVE(native_settle) {
    return settle(ctx, argv[0]);
}

void add_modules(JSContext *ctx, JSValueConst native) {
    static const JSCFunctionListEntry functions[] = {
        JS_CFUNC_DEF("parseEntry", 1, native_parse_entry),
        JS_CFUNC_DEF("runEntry", 0, native_run_entry),
        JS_CFUNC_DEF("settle", 1, native_settle),
    };
    JS_SetPropertyFunctionList(ctx, native, functions, COUNT(functions));
}
