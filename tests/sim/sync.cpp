// Shared memory, barriers of every kind, and the queues of asynchronous operations.
#include <algorithm>
#include <array>
#include <cstring>
#include <utility>

#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

constexpr u32 FIRST_ADDRESS = 1024, RANK_SHIFT = 24, OFFSET_MASK = (1 << RANK_SHIFT) - 1;

Barrier &barrier_at(u32 address) {
    shared_bytes(address, 8);
    auto &barriers = cta_at(address).barriers;
    auto found = barriers.find(address);
    if (found == barriers.end())
        fault("the barrier at %#x was never set up", address);
    return found->second;
}

void end_phase_if_complete(Barrier &barrier) {
    if (barrier.missing == 0 && barrier.bytes == 0) {
        barrier.missing = barrier.arrivals;
        barrier.parity ^= 1;
        barrier.relay.released = barrier.relay.arriving;
    }
}

void wait_for_end(const Meeting &meeting, u64 round) {
    wait_until([&meeting, round] { return meeting.round != round; });
    running->order.synced.add(meeting.relay.released);
}

} // namespace

void meet(Meeting &meeting, int expected, bool waits) {
    const u64 round = meeting.round;
    meeting.arrived++;
    meeting.relay.arriving.add(running->order.synced);
    settle(meeting, expected);
    if (waits)
        wait_for_end(meeting, round);
}

void settle(Meeting &meeting, int expected) {
    if (meeting.arrived > 0 && meeting.arrived >= expected) {
        meeting.arrived = 0;
        meeting.round++;
        meeting.relay.released = meeting.relay.arriving;
    }
}

int cluster_rank() {
    return running->cta->rank;
}

u32 shared_base() {
    return in_peer(FIRST_ADDRESS, cluster_rank());
}

u32 in_peer(u32 address, int rank) {
    return (address & OFFSET_MASK) | u32(rank) << RANK_SHIFT;
}

u32 own(u32 address) {
    if (address != in_peer(address, cluster_rank()))
        fault("%#x is in another CTA's shared memory, which this instruction cannot reach", address);
    return address;
}

Cta &cta_at(u32 address) {
    const u32 rank = address >> RANK_SHIFT;
    if (int(rank) == running->cta->rank && running->cta->meeting.members > 0)
        return *running->cta;
    auto &ctas = running->cta->cluster->ctas;
    if (rank >= ctas.size() || ctas[rank].meeting.members == 0)
        fault("shared memory of rank %u is used, but that CTA has exited or does not exist", rank);
    return ctas[rank];
}

char *shared_bytes(u32 address, u32 size) {
    std::vector<char> &shared = cta_at(address).shared;
    const u32 offset = (address & OFFSET_MASK) - FIRST_ADDRESS;
    if (offset >= shared.size() || offset + size > shared.size() || offset % std::min(size, 16u) != 0)
        fault("%u bytes at offset %d are misaligned or outside the %zu of shared memory", size, int(offset),
              shared.size());
    return &shared[offset];
}

const WarpWords &exchange(const u32 *mine, int count) {
    Warp &warp = running->cta->warps[running->thread / warp_size];
    WarpWords &words = warp.words[warp.meeting.round % 2];
    std::memcpy(words[running->thread % warp_size], mine, size_t(count) * sizeof *mine);
    meet(warp.meeting, warp.meeting.members);
    return words;
}

void sync_block() {
    meet(running->cta->meeting, running->cta->meeting.members);
}

void cluster_arrive() {
    Meeting &meeting = running->cta->cluster->meeting;
    if (std::exchange(running->cluster_round, meeting.round))
        fault("it arrives at the cluster's barrier twice without waiting");
    meet(meeting, meeting.members, false);
}

void cluster_wait() {
    const auto round = std::exchange(running->cluster_round, std::nullopt);
    if (!round)
        fault("it waits at the cluster's barrier without having arrived");
    wait_for_end(running->cta->cluster->meeting, *round);
}

void sync_cluster() {
    cluster_arrive();
    cluster_wait();
}

void named_barrier(int id, int threads, bool waits) {
    // A warp arrives as one, and counts in full even if only one of its lanes is left.
    const u32 mark = ~u32(running->cta->warps[running->thread / warp_size].meeting.round);
    const WarpWords &words = exchange(mark);
    if (std::count_if(words, words + warp_size, [mark](const auto &lane) { return lane[0] == mark; }) == 1)
        running->cta->named[id].arrived += int(warp_size) - 1;
    meet(running->cta->named[id], threads, waits);
}

void mbarrier_init(u32 barrier, int arrivals) {
    shared_bytes(barrier, 8);
    cta_at(barrier).barriers[barrier] = {arrivals, arrivals};
}

void arrive(u32 barrier, int expected_bytes) {
    arrive_with(running->order.synced, barrier, expected_bytes);
}

void arrive_with(const Clock &known, u32 address, int expected_bytes) {
    Barrier &barrier = barrier_at(address);
    barrier.relay.arriving.add(known);
    if (barrier.missing-- == 0)
        fault("too many arrivals at the barrier at %#x", address);
    barrier.bytes += expected_bytes;
    end_phase_if_complete(barrier);
}

void count_bytes(u32 address, long bytes) {
    Barrier &barrier = barrier_at(address);
    barrier.bytes -= bytes;
    end_phase_if_complete(barrier);
}

void mbarrier_wait(u32 address, u32 parity) {
    const Barrier &barrier = barrier_at(own(address));
    wait_until([&barrier, parity] { return barrier.parity != parity; });
    running->order.synced.add(barrier.relay.released);
    running->order.has_unfenced_wait = true;
}

bool mbarrier_test(u32 address, u32 parity) {
    const bool is_over = barrier_at(own(address)).parity != parity;
    if (is_over)
        mbarrier_wait(address, parity);
    return is_over;
}

void send(u32 address, const void *sixteen_bytes, u32 barrier) {
    std::array<char, 16> bytes;
    std::memcpy(bytes.data(), sixteen_bytes, bytes.size());
    running->cta->cluster->in_flight.emplace_back([=] {
        std::memcpy(shared_bytes(address, 16), bytes.data(), bytes.size());
        count_bytes(barrier, 16);
    });
}

void commit(Queue queue) {
    Groups &groups = running->queues[int(queue)];
    groups.committed.emplace_back().swap(groups.open);
}

void wait(Queue queue, int pending) {
    for (auto &groups = running->queues[int(queue)].committed; int(groups.size()) > pending; groups.pop_front())
        for (const Action &action : groups.front())
            action();
}

} // namespace sim
