// Allocation of tensor memory, loads from it, and tcgen05's fences, by the rules of the PTX manual.
#include "tests/sim/lanes.hpp"
#include "tests/sim/tcgen05_layouts.hpp"

namespace sim {

namespace {

// For .sync.aligned. True in the lane that acts for the warp.
bool converge(const char *instruction, u32 operand) {
    if (running->cta->warps[running->thread / warp_size].meeting.members != int(warp_size))
        fault("%s needs a whole warp", instruction);
    if (exchange(operand)[0][0] != operand)
        fault("the lanes of a warp give %s different operands", instruction);
    return running->thread % warp_size == 0;
}

void meet_peer(int cta_group) {
    meet(ctas_in_group(cta_group).front()->pair, cta_group);
}

// The last that is free, so that a kernel which takes its address for 0 is caught. Negative if there is none.
int find_columns(const TensorMemory &memory, u32 columns) {
    for (int first = int(TMEM_COLUMNS - columns); first >= 0; first -= int(columns))
        if (std::none_of(memory.allocations.begin(), memory.allocations.end(), [=](const auto &taken) {
                return taken.first < first + columns && u32(first) < taken.first + taken.second;
            }))
            return first;
    return -1;
}

void allocate(int cta_group, u32 address_slot, u32 columns) {
    Cta &cta = *running->cta;
    TensorMemory &memory = cta.tensor_memory;
    if (columns < 32 || columns > memory.most_columns || (columns & (columns - 1)))
        fault("it allocates %u columns, which is not a power of two from 32 to %u", columns, memory.most_columns);
    if (!memory.may_allocate)
        fault("it allocates tensor memory after giving up its permit");
    if (cta_group == 2 && cta.cluster->meeting.round == 0)
        fault("a pair allocates tensor memory before it is known that both CTAs have started");
    meet_peer(cta_group);
    wait_until([&] { return find_columns(memory, columns) >= 0; });
    if (cta.lets_next_start)
        fault("it lets the next kernel start before it has its tensor memory");
    const u32 first = u32(find_columns(memory, columns));
    memory.cells.resize(size_t(TMEM_LANES) * TMEM_COLUMNS);
    memory.allocations[first] = memory.most_columns = columns;
    for (u32 lane = 0; lane < TMEM_LANES; lane++)
        std::fill_n(memory.row(lane << 16 | first, columns), columns, Cell{});
    *reinterpret_cast<u32 *>(shared_bytes(own(address_slot), 4)) = first;
}

void deallocate(int cta_group, u32 address, u32 columns) {
    auto &allocations = running->cta->tensor_memory.allocations;
    if (!allocations.count(address) || allocations[address] != columns)
        fault("it frees %u columns at %#x, which is not what it allocated", columns, address);
    Clock over = running->order.synced;
    over.add(running->order.ordered);
    for (Cta *cta : ctas_in_group(cta_group))
        for (u32 lane = 0; lane < TMEM_LANES; lane++) {
            const Cell *row = cta->tensor_memory.row(lane << 16 | address, columns);
            if (std::any_of(row, row + columns,
                            [&](Cell c) { return !over.covers(c.written) || !over.covers(c.read); }))
                fault("it frees tensor memory that CTA %u may still be using", cta->index);
        }
    meet_peer(cta_group);
    allocations.erase(address);
}

} // namespace

Cell *TensorMemory::row(u32 address, u32 columns) {
    const u32 lane = address >> 16, column = address & 0xFFFF;
    const auto next = allocations.upper_bound(column);
    if (lane >= TMEM_LANES || next == allocations.begin() ||
        column + columns > std::prev(next)->first + std::prev(next)->second)
        fault("%u columns of tensor memory at %#x are not allocated", columns, address);
    return &cells[lane * TMEM_COLUMNS + column];
}

std::vector<Cta *> ctas_in_group(int cta_group) {
    if (cta_group == 1)
        return {running->cta};
    return {&cta_at(in_peer(0, cluster_rank() & ~1)), &cta_at(in_peer(0, cluster_rank() | 1))};
}

Event next_event(Event &latest) {
    if (latest.count++ == 0)
        latest.sequence = running->cta->cluster->sequences++;
    return latest;
}

void tmem_alloc(int cta_group, u32 address_slot, u32 columns) {
    if (converge("tcgen05.alloc", columns))
        allocate(cta_group, address_slot, columns);
    exchange(0);
}

void tmem_relinquish_alloc_permit() {
    converge("tcgen05.relinquish_alloc_permit", 0);
    running->cta->tensor_memory.may_allocate = false;
}

void tmem_dealloc(int cta_group, u32 address, u32 columns) {
    if (converge("tcgen05.dealloc", address))
        deallocate(cta_group, address, columns);
    exchange(0);
}

void tmem_load(u32 *registers, int count, u32 address) {
    converge("tcgen05.ld", address);
    const u32 warp = running->thread / warp_size, first_lane = address >> 16;
    if (first_lane / 32 != warp % 4 || first_lane % 16 != 0)
        fault("warp %u cannot reach 16 lanes of tensor memory from lane %u", warp, first_lane);
    const Event load = next_event(running->order.loads);
    std::vector<u32> loaded;
    for (int i = 0; i < count; i++) {
        Cell &cell = *running->cta->tensor_memory.row(address + loaded_cell(running->thread % warp_size, u32(i)), 1);
        if (!running->order.ordered.covers(cell.written))
            fault("it loads sums with no commit, wait and fence since their MMA");
        cell.read = load;
        loaded.push_back(cell.bits);
        registers[i] = UNDEFINED_SUM;
    }
    running->queues[int(Queue::tmem_loads)].open.emplace_back(
        [=] { std::copy(loaded.begin(), loaded.end(), registers); });
}

void tmem_wait_for_loads() {
    converge("tcgen05.wait::ld", 0);
    commit(Queue::tmem_loads);
    wait(Queue::tmem_loads, 0);
    running->order.ordered.add(running->order.loads);
}

void tcgen05_fence_before_thread_sync() {
    running->order.synced.add(running->order.ordered);
}

void tcgen05_fence_after_thread_sync() {
    running->order.ordered.add(running->order.synced);
    running->order.has_unfenced_wait = false;
}

} // namespace sim
