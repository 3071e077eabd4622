// Gives QuickJS its memory.
//
// It keeps small values in arenas of about 4 KiB. Zig's malloc adds a header and rounds up to a power
// of two, which would double each of them, so they are cut from larger chunks here.
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "engine.h"

#define ARENA_MIN 3584
#define ARENA_MAX 4096
#define PAGE 65536
#define PAGES 65536

static void *free_arenas;

// One bit for each page of the address space.
static uint8_t arena_pages[PAGES / 8];

static bool is_arena(const void *block) {
    uintptr_t page = (uintptr_t)block / PAGE;
    return arena_pages[page / 8] >> page % 8 & 1;
}

static void deallocate(void *, void *block) {
    if (!is_arena(block)) return free(block);
    *(void **)block = free_arenas;
    free_arenas = block;
}

static void *allocate(void *, size_t size) {
    if (size < ARENA_MIN || size > ARENA_MAX) return malloc(size);
    if (!free_arenas) {
        size_t page = __builtin_wasm_memory_grow(0, 1);
        if (page == SIZE_MAX) return NULL;
        arena_pages[page / 8] |= 1 << page % 8;
        for (size_t end = PAGE; end; end -= ARENA_MAX) deallocate(NULL, (void *)(page * PAGE + end - ARENA_MAX));
    }
    void *arena = free_arenas;
    free_arenas = *(void **)arena;
    return arena;
}

static void *allocate_zeroed(void *, size_t count, size_t size) {
    return calloc(count, size);
}

static void *reallocate(void *, void *block, size_t size) {
    if (!is_arena(block)) return realloc(block, size);
    if (size <= ARENA_MAX) return block;
    void *larger = malloc(size);
    if (!larger) return NULL;
    memcpy(larger, block, ARENA_MAX);
    deallocate(NULL, block);
    return larger;
}

static size_t usable_size(const void *block) {
    return is_arena(block) ? ARENA_MAX : malloc_usable_size((void *)block);
}

const JSMallocFunctions allocator = {allocate_zeroed, allocate, deallocate, reallocate, usable_size};
