// A checkpoint's quantisation: its schemes, and the modules that have each.
#pragma once

#include "tools/workload/model/scheme.h"
#include "tools/workload/model/selector.h"

enum {
    GJ_MOST_SCHEMES = 32,
    GJ_UNQUANTISED = 0 // the index of the zeroed scheme
};

typedef enum gj_head_rule {
    GJ_HEAD_UNQUANTISED,
    GJ_HEAD_UNLESS_TIED, // like any other layer, unless it is the embedding and has no scheme of its own
    GJ_HEAD_QUANTISED
} gj_head_rule;

// Zeroed, it quantises nothing. The first of these that speaks of a module decides.
typedef struct gj_quantisation {
    gj_selector skipped;
    gj_selector only;   // unless it is empty, the others are skipped
    gj_selector chosen; // gives the index of a scheme
    int usual;          // the index for the others
    gj_head_rule head;
    gj_scheme schemes[GJ_MOST_SCHEMES];
    int last_scheme;
} gj_quantisation;

enum {
    GJ_MOST_SPELLINGS = 3,
    GJ_MODULE_NAME_SIZE = 128
};

// A linear module of the checkpoint.
typedef struct gj_module {
    int spellings;
    char names[GJ_MOST_SPELLINGS][GJ_MODULE_NAME_SIZE];
    char fused_names[GJ_MOST_SPELLINGS][GJ_MODULE_NAME_SIZE]; // of the engine's module that holds it; may be empty
    bool is_head, is_tied;
} gj_module;

// Gives its index, which an equal scheme shares.
gemm_jit_status gj_quantisation_add_scheme(gj_quantisation *quantisation, const gj_scheme *scheme, int *index);

// How many patterns gj_quantisation_scheme_of() may try on each name; -1 if it looks at no names.
int64_t gj_quantisation_patterns(const gj_quantisation *quantisation);

// The index of the module's scheme.
int gj_quantisation_scheme_of(const gj_quantisation *quantisation, const gj_module *module);

// For a module that is known to be quantised. The lists of those that are not are too often of other names.
const gj_scheme *gj_quantisation_scheme_if_quantised(const gj_quantisation *quantisation, const gj_module *module);

void gj_quantisation_free(gj_quantisation *quantisation);
