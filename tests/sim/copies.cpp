// cp.async and TMA. A tensor map is the library's own description of one.
#include <cstring>

#include "tests/sim/lanes.hpp"

extern "C" {
#include "device/device.h"
}

namespace sim {

namespace {

struct Box {
    gj_tensor_map map;
    long column, row, batch;
    u32 shared;
};

Box box_of(const void *map, const int corner[3], u32 shared) {
    Box box = {{}, corner[0], corner[1], corner[2], shared};
    std::memcpy(&box.map, map, sizeof box.map);
    if (shared % 128 != 0 || box.column * box.map.element_bytes % 16 != 0)
        fault("a box must start on 128 bytes in shared memory and on 16 in global memory");
    return box;
}

// Calls visit(shared, global) for each element; `global` is null outside the tensor.
template <class Visit> void for_each_element(const Box &box, Visit visit) {
    const gj_tensor_map &map = box.map;
    const u32 size = u32(map.element_bytes), chunk_mask = map.swizzle_bytes ? u32(map.swizzle_bytes) / 16 - 1 : 0;
    u32 address = box.shared;
    for (u64 row = box.row; row != u64(box.row + map.box[1]); row++) {
        for (u64 column = box.column; column != u64(box.column + map.box[0]); column++, address += size) {
            const bool inside = column < map.size[0] && row < map.size[1] && u64(box.batch) < map.size[2];
            const u64 stored_row = map.interleaves_halves ? row / 2 + row % 2 * (map.size[1] / 2) : row;
            const u64 global =
                map.address + column * size + stored_row * map.stride_bytes[0] + box.batch * map.stride_bytes[1];
            visit(shared_bytes(address ^ (address >> 7 & chunk_mask) << 4, size),
                  inside ? reinterpret_cast<char *>(global) : nullptr);
        }
    }
}

void load_element(const gj_tensor_map &map, char *shared, const char *global) {
    u32 bits = 0;
    if (global)
        std::memcpy(&bits, global, size_t(map.element_bytes));
    bits = map.rounds_to_tf32 ? nearest_tf32(bits, true) : bits;
    std::memcpy(shared, &bits, size_t(map.element_bytes));
}

// A copy that is put off until its lane waits for it could also reach memory at once.
void touch(const void *global) {
    (void)*static_cast<const volatile char *>(global);
}

void check_barrier_of_copy(u32 to, u32 barrier, int cta_group) {
    if (cta_at(to).rank / cta_group != cta_at(barrier).rank / cta_group)
        fault("a copy to %#x cannot signal the barrier at %#x, in another CTA", to, barrier);
}

} // namespace

// The target is spoilt at once, since the bytes could land at any time from now on.
void cp_async(u32 to, const void *from, int bytes, int size) {
    char *target = access_shared(Access::store, to, u32(size));
    if (u64(from) % u64(size) != 0)
        fault("cp.async from %p, which is not aligned", from);
    if (bytes > 0)
        touch(from);
    std::memset(target, 0xFF, size_t(size));
    running->queues[int(Queue::copies)].open.emplace_back([=] {
        std::memset(target, 0, size_t(size));
        if (bytes > 0) // an empty input has no address
            std::memcpy(target, from, size_t(bytes));
    });
}

void arrive_after_copies(u32 barrier) {
    std::vector<Action> copies;
    copies.swap(running->queues[int(Queue::copies)].open);
    running->cta->cluster->in_flight.emplace_back([=] {
        for (const Action &copy : copies)
            copy();
        arrive_with({}, barrier, 0);
    });
}

void load_bytes(u32 to, const void *from, int bytes, u32 barrier) {
    if ((u64(from) | u64(bytes)) % 16 != 0)
        fault("a bulk copy of %d bytes from %p is not aligned", bytes, from);
    check_barrier_of_copy(to, barrier, 1);
    char *target = shared_bytes(to, u32(bytes));
    std::memset(target, 0xFF, size_t(bytes));
    running->cta->cluster->in_flight.emplace_back([=] {
        if (bytes > 0) // an empty input has no address
            std::memcpy(target, from, size_t(bytes));
        count_bytes(barrier, bytes);
    });
}

void tma_load(u32 to, const void *map, const int corner[3], bool is_interleaved, u32 barrier, int cta_group) {
    check_barrier_of_copy(to, barrier, cta_group);
    const Box box = box_of(map, corner, to);
    if (is_interleaved != box.map.interleaves_halves || (is_interleaved && box.row % 2))
        fault("a box does not suit its map's dimensions");
    touch(reinterpret_cast<const void *>(box.map.address)); // which the hardware needs mapped, whatever the box
    const size_t size = size_t(box.map.element_bytes);
    for_each_element(box, [size](char *shared, const char *global) {
        std::memset(shared, 0xFF, size);
        if (!global && current_launch->zero_filled && !current_launch->overlap)
            ++*current_launch->zero_filled;
    });
    running->cta->cluster->in_flight.emplace_back([=] {
        for_each_element(box, [&box](char *shared, const char *global) { load_element(box.map, shared, global); });
        count_bytes(barrier, long(size) * box.map.box[0] * box.map.box[1]);
    });
}

void tma_store(const void *map, const int corner[3], u32 from) {
    const Box box = box_of(map, corner, from);
    touch(reinterpret_cast<const void *>(box.map.address));
    running->queues[int(Queue::stores)].open.emplace_back([box] {
        for_each_element(box, [&box](const char *shared, char *global) {
            if (global)
                std::memcpy(global, shared, size_t(box.map.element_bytes));
        });
    });
}

} // namespace sim
