// Runs a grid: a few clusters at a time, in a seeded order, each lane until it has to wait.
#include "tests/sim/lanes.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <cstdlib>
#include <list>
#include <memory>
#include <numeric>
#include <random>
#include <utility>

#include <boost/context/detail/fcontext.hpp>
#include <sanitizer/asan_interface.h>

namespace sim {

Index thread_index, block_index, block_size, grid_size;
const Launch *current_launch;
Lane *running;
u32 warp_size;

namespace {

constexpr size_t STACK_BYTES = 64 << 10;

// Boost's bare switch. Its fibers unwind their stacks when dropped, which a faulted launch cannot afford, and
// ucontext costs a system call for each switch.
namespace fiber = boost::context::detail;
fiber::fcontext_t scheduler;
std::string failure;
std::vector<std::unique_ptr<char[]>> stacks;
std::vector<char *> spare_stacks;

void leave(Meeting &meeting) {
    meeting.members--;
    meeting.relay.arriving.add(running->order.synced);
    settle(meeting, meeting.members);
}

void yield() {
    scheduler = fiber::jump_fcontext(scheduler, nullptr).fctx;
}

fiber::fcontext_t new_fiber(char *stack, void (*body)(fiber::transfer_t)) {
    ASAN_UNPOISON_MEMORY_REGION(stack, STACK_BYTES); // its last owner never returned
    return fiber::make_fcontext(stack + STACK_BYTES, STACK_BYTES, body);
}

void lane_main(fiber::transfer_t from) {
    scheduler = from.fctx;
    current_launch->kernel(current_launch->parameters);
    Lane &lane = *running;
    if (!lane.queues[int(Queue::stores)].committed.empty())
        fault("it exits while TMA may still be reading its shared memory");
    if (lane.cta->meeting.members == 1 && !lane.cta->tensor_memory.allocations.empty())
        fault("it exits with tensor memory that it has not freed");
    if (lane.cluster_round)
        fault("it exits between arriving at the cluster's barrier and waiting there");
    lane.exited = true;
    leave(lane.cta->warps[lane.thread / warp_size].meeting);
    leave(lane.cta->meeting);
    leave(lane.cta->cluster->meeting);
    if (lane.cta->meeting.members == 0)
        let_next_kernel_start();
    yield();
}

char *take_stack() {
    if (spare_stacks.empty())
        return stacks.emplace_back(new char[STACK_BYTES]).get();
    char *stack = spare_stacks.back();
    spare_stacks.pop_back();
    return stack;
}

void add_lane(Cta &cta, u32 thread) {
    Lane &lane = cta.cluster->lanes.emplace_back();
    lane.cta = &cta;
    lane.thread = thread;
    lane.stack = take_stack();
    lane.context = new_fiber(lane.stack, lane_main);
}

void start(Cluster &cluster, u32 index, std::mt19937_64 &random) {
    const Launch &launch = *current_launch;
    cluster.meeting.members = int(launch.cluster * launch.threads);
    for (u32 rank = 0; rank < launch.cluster; rank++) {
        Cta &cta = cluster.ctas.emplace_back();
        cta.cluster = &cluster;
        cta.rank = int(rank);
        cta.index = index * launch.cluster + rank;
        cta.meeting.members = int(launch.threads);
        cta.warps.assign(launch.threads / warp_size, Warp{{0, int(warp_size), 0}, {}});
        for (Warp &warp : cta.warps)
            warp.is_starved = launch.starves && random() % 4 == 0;
        cta.shared.assign(launch.shared_bytes, char(0xFF));
        for (u32 thread = 0; thread < launch.threads; thread++)
            add_lane(cta, thread);
    }
}

bool resume(Lane &lane) {
    running = &lane;
    if (lane.exited || !failure.empty() || (lane.may_go_on && !lane.may_go_on()))
        return false;
    thread_index.x = lane.thread;
    block_index.x = lane.cta->index;
    lane.context = fiber::jump_fcontext(lane.context, nullptr).fctx;
    return true;
}

// Each warp runs as far as it can before the next has a turn, which is what exposes a missing barrier.
bool run_warps(Cluster &cluster, bool starved, std::mt19937_64 &random) {
    std::vector<size_t> warps(cluster.lanes.size() / warp_size);
    std::iota(warps.begin(), warps.end(), 0);
    std::shuffle(warps.begin(), warps.end(), random);
    bool any_ran = false;
    for (size_t warp : warps) {
        const Lane &first = cluster.lanes[warp_size * warp];
        for (bool ran = first.cta->warps[first.thread / warp_size].is_starved == starved; ran; any_ran |= ran) {
            ran = false;
            for (size_t lane = 0; lane < warp_size; lane++)
                ran |= resume(cluster.lanes[warp_size * warp + lane]);
        }
    }
    return any_ran;
}

void land_oldest(Cluster &cluster, std::deque<Action> &queue) {
    // On a fiber, so that a fault has somewhere to leave from.
    const auto land = [](fiber::transfer_t from) {
        scheduler = from.fctx;
        (*static_cast<Action *>(from.data))();
        yield();
    };
    running = &cluster.lanes.front();
    char *stack = take_stack();
    fiber::jump_fcontext(new_fiber(stack, land), &queue.front());
    spare_stacks.push_back(stack);
    queue.pop_front();
}

// False once the cluster has ended.
bool advance(Cluster &cluster, std::mt19937_64 &random) {
    if (run_warps(cluster, false, random))
        return true;
    if (!cluster.commits.empty() && (cluster.in_flight.empty() || random() % 2)) {
        land_oldest(cluster, cluster.commits);
        return true;
    }
    if (!cluster.in_flight.empty()) {
        land_oldest(cluster, cluster.in_flight);
        return true;
    }
    if (current_launch->starves && run_warps(cluster, true, random))
        return true;
    auto stuck = std::find_if(cluster.lanes.begin(), cluster.lanes.end(), [](const Lane &l) { return !l.exited; });
    if (stuck != cluster.lanes.end() && failure.empty() && !current_launch->overlap)
        failure = "deadlock: thread " + std::to_string(stuck->thread) + " of CTA " + std::to_string(stuck->cta->index) +
                  " waits for what will never happen";
    return false;
}

void retire(const Cluster &cluster) {
    for (const Lane &lane : cluster.lanes)
        spare_stacks.push_back(lane.stack);
}

} // namespace

void fault(const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    failure = "fault in CTA " + std::to_string(running->cta->index) + ": " + text;
    yield();
    std::abort(); // a launch that has failed resumes no lane
}

void wait_until(std::function<bool()> condition) {
    if (condition())
        return;
    Lane &lane = *running;
    lane.may_go_on = std::move(condition);
    yield();
    lane.may_go_on = nullptr;
}

void wait_for_previous_kernel() {
    if (current_launch->overlap) {
        current_launch->overlap->has_waited = true;
        wait_until([] { return false; });
    }
}

// One thread speaks for its CTA.
void let_next_kernel_start() {
    if (!std::exchange(running->cta->lets_next_start, true) && current_launch->overlap)
        current_launch->overlap->ctas_letting_next_start++;
}

std::string run(const Launch &launch) {
    current_launch = &launch;
    failure.clear();
    warp_size = launch.warp_size;
    block_size.x = launch.threads;
    grid_size.x = launch.grid;
    std::mt19937_64 random(launch.seed);
    std::vector<u32> waiting(launch.grid / launch.cluster);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::shuffle(waiting.begin(), waiting.end(), random);

    std::list<Cluster> resident;
    while (failure.empty() && !(waiting.empty() && resident.empty())) {
        for (; !waiting.empty() && resident.size() < launch.resident_clusters; waiting.pop_back())
            start(resident.emplace_back(), waiting.back(), random);
        auto cluster = std::next(resident.begin(), long(random() % resident.size()));
        if (!advance(*cluster, random)) {
            retire(*cluster);
            resident.erase(cluster);
        }
    }
    std::for_each(resident.begin(), resident.end(), retire);
    return failure;
}

} // namespace sim
