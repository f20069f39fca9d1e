// What tcgen05 adds to a CTA and to a lane: tensor memory, whose cells remember who used them last, and their order.
#pragma once

#include <map>

#include "tests/sim/clock.hpp"

namespace sim {

constexpr u32 TMEM_LANES = 128, TMEM_COLUMNS = 512;
constexpr u32 UNDEFINED_SUM = 0x7FFFFFFF; // a NaN, and no likely integer

struct Cell {
    u32 bits = UNDEFINED_SUM;
    Event written, read;
    u32 accumulator = 0; // names the address and shape of the MMA that wrote it
};

struct TensorMemory {
    std::vector<Cell> cells;
    std::map<u32, u32> allocations; // columns, by the first
    u32 most_columns = TMEM_COLUMNS;
    bool may_allocate = true;

    // It is a fault unless that many columns from there are allocated.
    Cell *row(u32 address, u32 columns);
};

// A thread's place in tcgen05's memory model.
struct Tcgen05Order {
    Clock synced;  // what it has learnt at barriers, and passes on at them
    Clock ordered; // what its next asynchronous operation comes after
    Event loads, issues;
    bool has_unfenced_wait = false;
};

struct Cta;

// This CTA, or both of its pair.
std::vector<Cta *> ctas_in_group(int cta_group);

// Counts one more operation of the running lane.
Event next_event(Event &latest);

} // namespace sim
