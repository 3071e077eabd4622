// Gives JavaScript the guest's files and standard streams.
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <wasi/libc-nocwd.h>

#include "engine.h"

// The only preopened folder.
#define ROOT 3

// libc asks for that folder as the module starts, which would leave its handle in the snapshot. This
// takes the place of the import, and says that there is none.
int32_t __imported_wasi_snapshot_preview1_fd_prestat_get(int32_t, int32_t) {
    return EBADF;
}

static bool has_printed;

static const char *below_root(const char *path) {
    const char *rest = path + strspn(path, "/");
    return *rest || !*path ? rest : ".";
}

static int open_path(const char *path, int flags) {
    return __wasilibc_nocwd_openat_nomode(ROOT, below_root(path), flags);
}

static const char *errno_name(int number) {
#define NAME(code) \
    case code: return #code
    switch (number) {
        NAME(EACCES); NAME(EBADF); NAME(EEXIST); NAME(EINVAL); NAME(EISDIR); NAME(ENAMETOOLONG);
        NAME(ENOENT); NAME(ENOMEM); NAME(ENOSPC); NAME(ENOTDIR); NAME(EPERM); NAME(EROFS);
    default: return "EIO";
    }
}

JSValue throw_errno(JSContext *ctx, const char *path) {
    const char *code = errno_name(errno);
    JSValue error = JS_NewPlainError(ctx, "%s: %s, '%s'", code, strerror(errno), path);
    if (JS_IsException(error)) return error;
    JS_SetPropertyStr(ctx, error, "code", JS_NewString(ctx, code));
    return JS_Throw(ctx, error);
}

static bool read_to_end(int file, size_t expected, Bytes *contents) {
    *contents = (Bytes){};
    for (size_t capacity = 0;;) {
        if (contents->size == capacity) {
            // One more than expected leaves room to see the end, and for the NUL.
            capacity = capacity ? capacity * 2 : expected + 1;
            char *data = capacity > contents->size ? realloc(contents->data, capacity) : NULL;
            if (!data) return free(contents->data), errno = ENOMEM, false;
            contents->data = data;
        }
        ssize_t count = read(file, contents->data + contents->size, capacity - contents->size);
        if (count < 0) return free(contents->data), false;
        if (!count) return contents->data[contents->size] = 0, true;
        contents->size += count;
    }
}

static void close_keeping_errno(int file) {
    int number = errno;
    close(file);
    errno = number;
}

bool read_file(const char *path, Bytes *contents) {
    if (!strcmp(path, "/dev/stdin")) return read_to_end(STDIN_FILENO, 4000, contents);
    int file = open_path(path, O_RDONLY);
    if (file < 0) return false;
    struct stat status;
    bool done = !fstat(file, &status);
    if (done && S_ISDIR(status.st_mode)) done = false, errno = EISDIR;
    done = done && read_to_end(file, status.st_size, contents);
    close_keeping_errno(file);
    return done;
}

static bool write_all(int file, const uint8_t *bytes, size_t size) {
    for (ssize_t count; size; bytes += count, size -= count) {
        if ((count = write(file, bytes, size)) < 0) return false;
    }
    return true;
}

static bool print(int stream, const uint8_t *bytes, size_t size) {
    has_printed = true;
    return write_all(stream, bytes, size);
}

static bool write_file(const char *path, const uint8_t *bytes, size_t size) {
    if (!strcmp(path, "/dev/stdout")) return print(STDOUT_FILENO, bytes, size);
    if (!strcmp(path, "/dev/stderr")) return print(STDERR_FILENO, bytes, size);
    int file = open_path(path, O_WRONLY | O_CREAT | O_TRUNC);
    if (file < 0) return false;
    bool done = write_all(file, bytes, size);
    close_keeping_errno(file);
    return done;
}

static JSValue read_path(JSContext *ctx, const char *path, JSValueConst as_text) {
    Bytes contents;
    if (!read_file(path, &contents)) return throw_errno(ctx, path);
    JSValue value = JS_ToBool(ctx, as_text) ? JS_NewStringLen(ctx, contents.data, contents.size)
                                            : JS_NewUint8ArrayCopy(ctx, (uint8_t *)contents.data, contents.size);
    free(contents.data);
    return value;
}

static JSValue write_path(JSContext *ctx, const char *path, JSValueConst data) {
    size_t size;
    const char *text = JS_IsString(data) ? JS_ToCStringLen(ctx, &size, data) : NULL;
    const uint8_t *bytes = JS_IsString(data) ? (const uint8_t *)text : JS_GetUint8Array(ctx, &size, data);
    if (!bytes) return JS_EXCEPTION;
    JSValue result = script_exited || write_file(path, bytes, size) ? JS_UNDEFINED : throw_errno(ctx, path);
    JS_FreeCString(ctx, text);
    return result;
}

static JSValue list_path(JSContext *ctx, const char *path, JSValueConst) {
    DIR *folder = __wasilibc_nocwd_opendirat(ROOT, below_root(path));
    if (!folder) return throw_errno(ctx, path);
    JSValue names = JS_NewArray(ctx);
    uint32_t count = 0;
    for (struct dirent *entry; !JS_IsException(names) && (entry = readdir(folder));) {
        if (!strcmp(entry->d_name, ".") || !strcmp(entry->d_name, "..")) continue;
        JSValue name = JS_NewString(ctx, entry->d_name);
        if (JS_IsException(name) || JS_SetPropertyUint32(ctx, names, count++, name) < 0) {
            JS_FreeValue(ctx, names);
            names = JS_EXCEPTION;
        }
    }
    closedir(folder);
    return names;
}

static JSValue kind_of_path(JSContext *ctx, const char *path, JSValueConst) {
    struct stat status;
    if (__wasilibc_nocwd_fstatat(ROOT, below_root(path), &status, 0)) return JS_UNDEFINED;
    return JS_NewString(ctx, S_ISDIR(status.st_mode) ? "folder" : "file");
}

static JSValue on_path(JSContext *ctx, JSValueConst, int, JSValueConst *argv, int operation) {
    static JSValue (*const operations[])(JSContext *, const char *, JSValueConst) = {read_path, write_path, list_path,
                                                                                     kind_of_path};
    const char *path = JS_ToCString(ctx, argv[0]);
    JSValue result = path ? operations[operation](ctx, path, argv[1]) : JS_EXCEPTION;
    JS_FreeCString(ctx, path);
    return result;
}

NATIVE(native_has_printed) {
    return JS_NewBool(ctx, has_printed);
}

void add_files(JSContext *ctx, JSValueConst native) {
    static const JSCFunctionListEntry functions[] = {
        JS_CFUNC_MAGIC_DEF("read", 2, on_path, 0),
        JS_CFUNC_MAGIC_DEF("write", 2, on_path, 1),
        JS_CFUNC_MAGIC_DEF("list", 2, on_path, 2),
        JS_CFUNC_MAGIC_DEF("kind", 2, on_path, 3),
        JS_CFUNC_DEF("hasPrinted", 0, native_has_printed),
    };
    JS_SetPropertyFunctionList(ctx, native, functions, COUNT(functions));
}
