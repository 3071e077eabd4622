// What the C files of the JavaScript runtime share.
#pragma once

#include "host.h"
#include "quickjs.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

// A function of lib/native.d.ts. QuickJS pads `argv` with `undefined` to its declared length.
#define NATIVE(name) \
    static JSValue name(UNUSED JSContext *ctx, JSValueConst, UNUSED int argc, UNUSED JSValueConst *argv)
#define UNUSED [[maybe_unused]]

// The host refuses values that nest deeper.
#define MAX_DEPTH 100

// As usual in QuickJS, a function that fails leaves an exception in `ctx`.
JSValue decode(JSContext *ctx, Bytes json);
bool encode(JSContext *ctx, JSValueConst value, Bytes *json);

// Calls an export of lib/driver.js.
JSValue drive(JSContext *ctx, const char *function, int argc, JSValueConst *argv);

// Runs the files in lib/, and returns the exports of the driver.
JSValue load_library(JSContext *ctx, JSValue native);

// Reads to the end of a file, and adds a NUL that `size` leaves out. A failure sets `errno`.
bool read_file(const char *path, Bytes *contents);
JSValue throw_errno(JSContext *ctx, const char *path);

// Whether a script has called `process.exit`, and what the request then returns.
extern bool script_exited;
JSValue finish_exit(JSContext *ctx);

extern const JSMallocFunctions allocator;

// Each adds its functions to `native`.
void add_candidates(JSContext *ctx, JSValueConst native);
void add_files(JSContext *ctx, JSValueConst native);
void add_modules(JSContext *ctx, JSValueConst native);
void add_process(JSContext *ctx, JSValueConst native);
void add_values(JSContext *ctx, JSValueConst native);
