// A C stream on a file descriptor that stays open when the stream closes. WASI has no dup() to make one with.
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

static inline ssize_t borrowed_read(void *descriptor, char *buffer, size_t size) {
    return read((intptr_t)descriptor, buffer, size);
}

// stdio takes a short write for a failure, so this goes on until all is written.
static inline ssize_t borrowed_write(void *descriptor, const char *buffer, size_t size) {
    for (size_t done = 0; done < size;) {
        ssize_t written = write((intptr_t)descriptor, buffer + done, size - done);
        if (written <= 0) return -1;
        done += written;
    }
    return size;
}

static inline int borrowed_seek(void *descriptor, off_t *offset, int whence) {
    *offset = lseek((intptr_t)descriptor, *offset, whence);
    return *offset < 0 ? -1 : 0;
}

static inline FILE *open_borrowed_stream(int descriptor, const char *mode) {
    cookie_io_functions_t functions = {borrowed_read, borrowed_write, borrowed_seek, NULL};
    return fopencookie((void *)(intptr_t)descriptor, mode, functions);
}
