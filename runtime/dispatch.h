// The dispatch cache: from a problem's key to a loaded kernel. Looking up takes no lock. Entries never change and
// stay until the context ends, so a newer one for the same key simply hides the older.
#pragma once

#include <pthread.h>
#include <stdatomic.h>

#include "codegen/generator.h"
#include "launch/kernel.h"

enum {
    GJ_DISPATCH_BUCKETS = 4096
};

typedef struct gj_dispatch_entry {
    struct gj_dispatch_entry *next;
    gj_problem key;
    bool needs_memory;
    bool capture_only; // not verified, so a call outside a capture looks for better
    gj_kernel kernel;
    gj_variant variant;
    gemm_jit_origin origin;
    double microseconds;
    bool provisional;
} gj_dispatch_entry;

typedef struct gj_dispatch {
    _Atomic(gj_dispatch_entry *) buckets[GJ_DISPATCH_BUCKETS];
    pthread_mutex_t modules_lock;
    struct gj_shared_module *modules;
} gj_dispatch;

// `dispatch` starts as zeros.
void gj_dispatch_init(gj_dispatch *dispatch);
void gj_dispatch_clear(gj_dispatch *dispatch, gj_device *device);

const gj_dispatch_entry *gj_dispatch_find(gj_dispatch *dispatch, const gj_problem *key);

// A new entry, with only its kernel filled in. Entries with the same binary share one module.
gemm_jit_status gj_dispatch_load(gj_dispatch *dispatch, gj_device *device, const gj_binary *binary, const char *recipe,
                                 gj_dispatch_entry **entry);

// Takes the entry.
void gj_dispatch_publish(gj_dispatch *dispatch, gj_dispatch_entry *entry);
