// Back ends: one table of functions for memory, modules, launches and timing. Nothing here knows of products.
#pragma once

#include <stdbool.h>

#include "core/problem/machine.h"
#include "core/util/status.h"

typedef struct gj_backend gj_backend;

// Each back end's own device begins with this.
typedef struct gj_device {
    const gj_backend *backend;
    gj_machine machine;
    int index;
    char bus_id[16]; // as in /sys/bus/pci/devices; empty for the CPU
    unsigned char uuid[16];
    int driver_version;
    bool is_partition; // it serves green contexts, and entering it leaves such a one current
    // The library's own streams, which wait for no other.
    void *stream;                // for tuning; it is the caller's while a step of the background is queued
    void *service_stream;        // for memory that a graph will use
    void *step_start, *step_end; // timed events, for work that is put among the application's; NULL on the host
    bool tunes_in_host_memory;   // for want of the device's: `stream` then allocates pinned memory
} gj_device;

typedef struct gj_launch_shape {
    int threads, shared_bytes, cluster;
    bool dependent; // may start before the kernel ahead has ended
} gj_launch_shape;

// A tiled view of a three-dimensional array for TMA, innermost dimension first.
typedef struct gj_tensor_map {
    uint64_t address, size[3], stride_bytes[2];
    int element_bytes, box[2], swizzle_bytes, promotion_bytes;
    bool rounds_to_tf32; // f32 elements as they are loaded: to nearest, ties to even
    // Row r comes from row r / 2 of the first half of the rows, or if r is odd, of the second. A box starts on an even
    // one.
    bool interleaves_halves;
} gj_tensor_map;

// Work with equal identities runs in order.
typedef struct gj_stream_identity {
    uint64_t stream;
    uint64_t capture; // 0 unless the stream is being captured into a graph
} gj_stream_identity;

// Whose memory an address is, as one device sees it.
typedef struct gj_location {
    enum {
        GJ_OWN,
        GJ_PAGEABLE,
        GJ_PINNED,
        GJ_OF_PEER
    } kind;
    int peer;
    bool is_mapped; // a peer's, which this device can address
} gj_location;

// Runs of bytes, a pitch apart.
typedef struct gj_rows {
    char *data;
    size_t pitch, width, count;
} gj_rows;

// `to` has as many and as long as `from`.
void gj_copy_rows_on_host(gj_rows to, gj_rows from);

// Queues some work on the device's own stream.
typedef gemm_jit_status (*gj_enqueue)(void *user);

// What enter() changed about the calling thread.
typedef struct gj_entry {
    bool switched, relaxed;
    int capture_mode, previous_device;
} gj_entry;

struct gj_backend {
    gemm_jit_backend id;
    const char *name;
    bool is_host; // its kernels run on the caller's cores, and are done when a launch returns

    // GEMM_JIT_NO_DEVICE if there is none, and another failure if there is one that cannot be used.
    gemm_jit_status (*count_devices)(int *count);
    gemm_jit_status (*device_of_stream)(void *stream, int *index);
    gemm_jit_status (*open)(int index, int threads, gj_device **device);
    void (*close)(gj_device *device);
    // The SMs of the green context that the stream belongs to, or 0 if it has the whole device. Fails for a stream
    // that our kernels cannot run in. NULL where every stream has the whole device.
    gemm_jit_status (*partition_of_stream)(const gj_device *device, void *stream, int *sms);

    // Everything below needs the device entered. All but launches also need `relax`, which lets them go on
    // while a graph is being captured.
    gemm_jit_status (*enter)(gj_device *device, bool relax, gj_entry *entry);
    void (*leave)(const gj_entry *entry);

    // Memory, in the order of `stream`. Allocations are aligned to 256 bytes.
    gemm_jit_status (*allocate)(gj_device *device, size_t bytes, void *stream, void **memory);
    void (*release)(void *memory, void *stream);
    gemm_jit_status (*set_bytes)(void *memory, int value, size_t bytes, void *stream);
    gemm_jit_status (*copy)(void *to, const void *from, size_t bytes, void *stream);
    gemm_jit_status (*synchronize)(void *stream);
    void (*drain)(void); // waits for every stream
    gemm_jit_status (*count_free_bytes)(size_t *bytes);
    bool (*can_reach)(gj_device *device, const void *memory);

    gemm_jit_status (*load)(const void *code, size_t size, void **module);
    void (*unload)(void *module);
    // `resident` is how many CTAs of that shape the device can hold at once.
    gemm_jit_status (*find_function)(gj_device *device, void *module, const char *name, const gj_launch_shape *shape,
                                     void **function, int *resident);
    // Writes 128 bytes. NULL where there are no tensor maps.
    gemm_jit_status (*encode_map)(const gj_tensor_map *map, void *encoded);
    gemm_jit_status (*launch)(gj_device *device, void *function, const gj_launch_shape *shape, int64_t grid,
                              void *parameters, void *stream);

    gemm_jit_status (*identify_stream)(void *stream, gj_stream_identity *identity);
    // Calls `ended`, on any thread, once the graph being captured and all its instances are gone; or at once, if
    // this fails. NULL where nothing is ever captured.
    gemm_jit_status (*watch_capture)(void *stream, void (*ended)(void *user), void *user);

    // A replay repeats what `enqueue` queues, with no host time between launches. `user` must outlive it.
    gemm_jit_status (*record)(gj_device *device, gj_enqueue enqueue, void *user, void **replay);
    // One at a time is timed on a device. Its time can be read once the device's own stream has got that far.
    gemm_jit_status (*queue_replay)(gj_device *device, void *replay);
    // The same with no replay, since recording one would fail another thread's wait for the whole device. The stream is
    // held up until all is queued.
    gemm_jit_status (*queue_timed)(gj_device *device, gj_enqueue enqueue, void *user);
    gemm_jit_status (*read_time)(gj_device *device, double *seconds);
    void (*discard_replay)(void *replay);

    // For work that overlaps. An urgent stream's kernels start first when SMs come free.
    gemm_jit_status (*create_stream)(bool is_urgent, void **stream);
    void (*destroy_stream)(void *stream);
    gemm_jit_status (*create_event)(void **event);
    void (*destroy_event)(void *event);
    gemm_jit_status (*mark)(void *event, void *stream); // it happens when the stream's work so far has ended
    gemm_jit_status (*hold_until)(void *stream, void *event);
    gemm_jit_status (*await_event)(void *event, bool may_block, bool *has_happened);
    // For the device's own two events.
    gemm_jit_status (*seconds_between)(void *earlier, void *later, double *seconds);

    // For memory that several devices use. Fixed memory is in no stream's order, and peers can map it.
    gemm_jit_status (*allocate_fixed)(bool is_pinned, size_t bytes, void **memory);
    void (*release_fixed)(bool is_pinned, void *memory);
    gemm_jit_status (*copy_rows)(gj_rows to, gj_rows from, void *stream);
    gj_location (*locate)(const gj_device *device, const void *memory);
    bool (*claims_peer)(const gj_device *device, const gj_device *peer);
    gemm_jit_status (*map_peer)(const gj_device *peer);
};

extern const gj_backend gj_cuda_backend, gj_hip_backend, gj_cpu_backend;

// In order of preference; NULL past the last.
const gj_backend *gj_backend_at(size_t index);

gemm_jit_status gj_backend_named(const char *name, const gj_backend **backend);

// The default is GEMM_JIT_BACKEND, else the first that has a device.
gemm_jit_status gj_backend_choose(gemm_jit_backend id, const gj_backend **backend);

// A GPU reads it across the bus, so its checks are then as small as the host's.
static inline bool gj_tunes_in_host_memory(const gj_device *device) {
    return device->backend->is_host || device->tunes_in_host_memory;
}

// What `later` is given from now on waits for what `earlier` has now.
static inline gemm_jit_status gj_order(const gj_backend *backend, void *earlier, void *event, void *later) {
    GJ_TRY(backend->mark(event, earlier));
    return backend->hold_until(later, event);
}
