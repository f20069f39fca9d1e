// The cpu back end's streams, events and peers. Its work is done when it is queued, and its devices share all memory.
#pragma once

#include "device/device.h"

static gemm_jit_status create_stream(bool is_urgent, void **stream) {
    (void)is_urgent;
    *stream = NULL;
    return GEMM_JIT_OK;
}

static gemm_jit_status create_event(void **event) {
    *event = NULL;
    return GEMM_JIT_OK;
}

static void destroy_nothing(void *handle) {
    (void)handle;
}

static gemm_jit_status order_nothing(void *first, void *second) {
    (void)first, (void)second;
    return GEMM_JIT_OK;
}

static gemm_jit_status await_event(void *event, bool may_block, bool *has_happened) {
    (void)event, (void)may_block;
    *has_happened = true;
    return GEMM_JIT_OK;
}

static gemm_jit_status allocate_fixed(bool is_pinned, size_t bytes, void **memory) {
    (void)is_pinned;
    return gj_cpu_backend.allocate(NULL, bytes, NULL, memory);
}

static void release_fixed(bool is_pinned, void *memory) {
    (void)is_pinned;
    gj_cpu_backend.release(memory, NULL);
}

static gemm_jit_status copy_rows(gj_rows to, gj_rows from, void *stream) {
    (void)stream;
    gj_copy_rows_on_host(to, from);
    return GEMM_JIT_OK;
}

static gj_location locate(const gj_device *device, const void *memory) {
    (void)device, (void)memory;
    return (gj_location){.kind = GJ_OWN};
}

static bool claims_peer(const gj_device *device, const gj_device *peer) {
    (void)device, (void)peer;
    return true;
}

static gemm_jit_status map_peer(const gj_device *peer) {
    (void)peer;
    return GEMM_JIT_OK;
}

#define CPU_SHARING_FUNCTIONS                                                                                          \
    .create_stream = create_stream, .destroy_stream = destroy_nothing, .create_event = create_event,                   \
    .destroy_event = destroy_nothing, .mark = order_nothing, .hold_until = order_nothing, .await_event = await_event,  \
    .allocate_fixed = allocate_fixed, .release_fixed = release_fixed, .copy_rows = copy_rows, .locate = locate,        \
    .claims_peer = claims_peer, .map_peer = map_peer
