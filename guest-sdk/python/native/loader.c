// The `dlopen` by which CPython finds numpy's modules, which are linked in already.
#include <string.h>

// The linker writes this list, and ends it with an empty name.
extern const struct {
    char name[60];
    void *function;
} loadable_functions[] __attribute__((visibility("default")));

#define EXPORTED __attribute__((visibility("default")))

EXPORTED const void *dlopen(const char *, int) { return loadable_functions; }

EXPORTED const char *dlerror(void) { return NULL; }

EXPORTED void *dlsym(void *, const char *name) {
    for (auto entry = loadable_functions; *entry->name; entry++) {
        if (!strcmp(entry->name, name)) return entry->function;
    }
    return NULL;
}
