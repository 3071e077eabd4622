// Compiles QuickJS's interpreter to dispatch with a `switch`.
//
// WebAssembly has no computed `goto`, and imitating one costs fuel at every instruction. QuickJS only
// avoids it under Emscripten, which its headers must not be told of.
#include <cutils.h>
#include <quickjs.h>

#define EMSCRIPTEN
#include <quickjs.c>
