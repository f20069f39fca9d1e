// A loaded kernel, with what is known of it. It stays until the context ends.
#pragma once

#include <stdatomic.h>

#include "codegen/generator.h"
#include "device/launch/kernel.h"
#include "device/launch/modules.h"

// Whether a selection may stand in for other problems.
typedef enum gj_trust {
    GJ_UNTRUSTED,
    GJ_TRUSTED_IN_CAPTURES,
    GJ_TRUSTED // it has been verified on this device
} gj_trust;

typedef struct gj_selection {
    struct gj_selection *next;
    gj_problem problem; // that it was made for
    gj_variant variant;
    gj_kernel kernel;
    gj_hash kernel_hash;
    bool needs_memory;

    // These are set before any call is given it.
    const struct gj_dispatch_entry *owner; // for any other problem it is a stand-in
    gemm_jit_origin origin;
    double microseconds;
    double gain; // the vendor's time over its own; 0 if they have not been compared
    bool provisional, unsearched;
    bool awaits_sweep;      // the tuner chose it, and left an unproven main loop out
    bool capture_only;      // not verified, so a call outside a capture looks for better
    _Atomic gj_trust trust; // set last
} gj_selection;

// Of a problem that is only ever declined.
extern const gj_selection gj_no_kernel;

typedef struct gj_selections {
    pthread_mutex_t lock; // whoever holds it finds a selection for every module that one has loaded
    _Atomic(gj_selection *) newest;
    gj_modules modules;
} gj_selections;

void gj_selections_init(gj_selections *selections, int64_t module_limit);

// With the device entered.
void gj_selections_destroy(gj_selections *selections, gj_device *device);

// What a selection is made of.
typedef struct gj_kernel_source {
    const gj_problem *problem;
    const char *variant;
    const gj_binary *binary;
    const char *recipe;
} gj_kernel_source;

// With the device entered, or in the background. Those with the same binary share one module.
gemm_jit_status gj_selections_load(gj_selections *selections, gj_device *device, gj_kernel_source source,
                                   gj_selection **loaded);

// An unproven main loop may hang on sizes other than those that it was verified on, so it stands in for nothing.
static inline void gj_selection_finish(gj_selection *selection, bool is_verified) {
    atomic_store(&selection->trust, selection->kernel.recipe.is_unproven ? GJ_UNTRUSTED
                                    : is_verified                        ? GJ_TRUSTED
                                    : selection->capture_only            ? GJ_TRUSTED_IN_CAPTURES
                                                                         : GJ_UNTRUSTED);
}

// For the caller to change. NULL if memory is out.
gj_selection *gj_selections_copy(gj_selections *selections, const gj_selection *original);

// Whether its scratch is within the problem's limit on workspace.
bool gj_recipe_fits(const gj_recipe *recipe, const gj_problem *problem, const gj_device *device);

const char *gj_origin_name(gemm_jit_origin origin);
