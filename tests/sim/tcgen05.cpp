// tcgen05's MMA, copy and commit. An operation may run at any time from its issue to its commit's arrival. So it
// takes effect at once, and it is a fault if a later time could have given another result.
#include "tests/sim/tcgen05.hpp"

#include <cstring>

#include "tests/sim/factors.hpp"
#include "tests/sim/lanes.hpp"
#include "tests/sim/tcgen05_layouts.hpp"

namespace sim {

Tcgen05Log *tcgen05_log;

namespace {

using Bytes = std::vector<unsigned char>;

Bytes gather(const Cta &cta, SharedDescriptor tile, u32 rows, u32 row_bytes, u32 mn_major_element_bytes) {
    const u32 run = mn_major_element_bytes ? mn_major_element_bytes : 16;
    Bytes bytes(size_t(rows) * row_bytes);
    for (u32 at = 0; at < bytes.size(); at += run) {
        const u32 row = at / row_bytes, byte = at % row_bytes;
        const u32 address =
            mn_major_element_bytes ? tile.mn_major_address(row, byte, run) : tile.k_major_address(row, byte);
        std::memcpy(&bytes[at], shared_bytes(in_peer(address, cta.rank), run), run);
    }
    return bytes;
}

// They must be the same when the operation completes.
Bytes read_rows(const Cta &cta, u64 descriptor, u32 rows, u32 row_bytes, u32 mn_major_element_bytes = 0) {
    const SharedDescriptor tile = decode_shared(descriptor);
    const auto read = [=, &cta] { return gather(cta, tile, rows, row_bytes, mn_major_element_bytes); };
    Bytes bytes = read();
    running->queues[int(Queue::multiplies)].open.emplace_back([=] {
        if (read() != bytes)
            fault("shared memory at %#x changes while the tensor core may be reading it", tile.start);
    });
    return bytes;
}

Bytes read_input(const Cta &cta, u64 descriptor, InstructionDescriptor::Input input, u32 rows) {
    return read_rows(cta, descriptor, rows, MMA_DEPTH_BYTES, input.mn_major ? bits_of(input.type) / 8 : 0);
}

Event issue(int cta_group) {
    if (cta_group == 2 && cluster_rank() % 2 != 0)
        fault("the second CTA of a pair issues to the tensor core");
    if (running->order.has_unfenced_wait)
        fault("it issues to the tensor core with no fence since its wait at a barrier");
    return next_event(running->order.issues);
}

// Whether `earlier` is over, or ahead of `now` in one thread's pipeline.
bool precedes(Event earlier, Event now) {
    return earlier.sequence == now.sequence || running->order.ordered.covers(earlier);
}

void overwrite(Cell &cell, Event now, u32 accumulator) {
    // The manual does not promise that a copy stays behind the MMA that reads its columns, but CUTLASS relies on it.
    if (!precedes(cell.read, now))
        fault("it overwrites tensor memory with no wait and fences since its last load");
    if (!(cell.accumulator == accumulator ? precedes(cell.written, now) : running->order.ordered.covers(cell.written)))
        fault("it overwrites tensor memory that an operation in another pipeline may still be writing");
    cell.written = now;
    cell.accumulator = accumulator;
}

struct Product {
    const Tcgen05Mma &mma;
    InstructionDescriptor instruction;
    Event event;

    std::vector<Factors> factors(Cta &cta, const Bytes &bytes, InstructionDescriptor::Input input, u32 scales) const {
        std::vector<Factors> rows(bytes.size() / MMA_DEPTH_BYTES);
        if (scales >> 16 != 0 || scales % 2 != 0)
            fault("scales at %#x do not start in lane 0 and an even column", scales);
        for (u32 row = 0; row < rows.size(); row++) {
            rows[row] = factors_of(input.type, &bytes[size_t(row) * MMA_DEPTH_BYTES]);
            if (!mma.scale_block)
                continue;
            Cell &cell = *cta.tensor_memory.row(scales + scale_cell(row), 1);
            if (cell.written.count == 0 || cell.accumulator || !precedes(cell.written, event))
                fault("an MMA takes scales from %#x, where none have been copied", scales + scale_cell(row));
            cell.read = event;
            apply_scales(rows[row], instruction.scale_type, mma.scale_block, cell.bits >> 8 * input.scale_byte);
        }
        return rows;
    }

    // Each CTA has its own rows of the lhs and of the sums, and the scales of all the rhs.
    void multiply_in(Cta &cta, const Bytes &rhs_bytes) const {
        const u32 rows = instruction.m / mma.cta_group, accumulator = mma.sums | instruction.n << 23 | rows << 6;
        const u32 first_lane = mma.sums >> 16;
        if (first_lane != 0 && (rows != 64 || first_lane != 16))
            fault("sums of %u rows cannot start in lane %u", rows, first_lane);
        const auto lhs = factors(cta, read_input(cta, mma.lhs, instruction.lhs, rows), instruction.lhs, mma.lhs_scales);
        const auto rhs = factors(cta, rhs_bytes, instruction.rhs, mma.rhs_scales);
        for (u32 row = 0; row < rows; row++) {
            Cell *cells = cta.tensor_memory.row(mma.sums + sum_cell(rows, row, 0), instruction.n);
            for (u32 column = 0; column < instruction.n; column++) {
                Cell &cell = cells[column];
                if (mma.accumulate && !cell.accumulator)
                    fault("an MMA adds to sums that were never written");
                overwrite(cell, event, accumulator);
                cell.bits = add_products(lhs[row], rhs[column], mma.accumulate ? cell.bits : 0);
            }
        }
    }
};

} // namespace

void tcgen05_mma(const Tcgen05Mma &mma) {
    if (tcgen05_log)
        tcgen05_log->mmas.push_back(mma);
    const Product product = {mma, decode_instruction(mma), issue(mma.cta_group)};
    const std::vector<Cta *> ctas = ctas_in_group(mma.cta_group);
    Bytes rhs;
    for (const Cta *cta : ctas) {
        const Bytes share = read_input(*cta, mma.rhs, product.instruction.rhs, product.instruction.n / mma.cta_group);
        rhs.insert(rhs.end(), share.begin(), share.end());
    }
    for (Cta *cta : ctas)
        product.multiply_in(*cta, rhs);
}

void tcgen05_copy_scales(int cta_group, u32 to, u64 from) {
    if (tcgen05_log)
        tcgen05_log->copies.push_back(from);
    const Event event = issue(cta_group);
    if (to >> 16 != 0 || to % 4 != 0)
        fault("a copy to %#x does not start in lane 0 and on a multiple of four columns", to);
    for (Cta *cta : ctas_in_group(cta_group)) {
        const Bytes bytes = read_rows(*cta, from, 32, 16);
        for (u32 lane = 0; lane < TMEM_LANES; lane++)
            for (u32 column = 0; column < 4; column++) {
                Cell &cell = *cta->tensor_memory.row(to + (lane << 16 | column), 1);
                overwrite(cell, event, 0);
                std::memcpy(&cell.bits, &bytes[lane % 32 * 16 + column * 4], sizeof cell.bits);
            }
    }
}

void tcgen05_commit(int cta_group, u32 barrier) {
    tcgen05_fence_before_thread_sync();
    Clock complete = running->order.synced;
    complete.add(running->order.issues);
    std::vector<Action> checks;
    checks.swap(running->queues[int(Queue::multiplies)].open);
    std::vector<u32> barriers;
    for (const Cta *cta : ctas_in_group(cta_group))
        barriers.push_back(cta_group == 1 ? barrier : in_peer(barrier, cta->rank));
    running->cta->cluster->commits.emplace_back([=] {
        for (const Action &check : checks)
            check();
        for (u32 each : barriers)
            arrive_with(complete, each, 0);
    });
}

} // namespace sim
