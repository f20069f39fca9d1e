// Shared libraries that are opened at run time. A fork waits for another thread that is inside one of these functions.
#pragma once

#include <stdbool.h>
#include <stddef.h>

// Opens the first of `names`, a list that ends in NULL. One that is loaded already goes first, since two versions of a
// runtime would not know each other's streams and memory. If none opens, the message says why the first did not.
void *gj_open_library(const char *const *names);

void gj_close_library(void *library);

// The path of the process's loaded object with that index, which is empty for the program. False past the last.
bool gj_name_loaded_object(size_t index, char *path, size_t size);

typedef struct gj_symbol {
    const char *name;
    size_t offset; // of its function pointer in the table
} gj_symbol;

// Fills a table of function pointers. Returns the name of a symbol that is missing, or NULL.
const char *gj_bind_symbols(void *library, const gj_symbol *symbols, size_t count, void *table);
