// Runs a grid: a few clusters at a time, in a seeded order, each lane until it has to wait.
#include "tests/sim/lanes.hpp"

#include <algorithm>
#include <cstdarg>
#include <cstdio>
#include <list>
#include <memory>
#include <numeric>
#include <random>

namespace sim {

Index thread_index, block_index, block_size, grid_size;
Lane *running;

namespace {

constexpr size_t STACK_BYTES = 128 << 10;

ucontext_t scheduler;
const Launch *current;
std::string failure;
std::vector<std::unique_ptr<char[]>> stacks;
std::vector<char *> spare_stacks;

void leave(Meeting &meeting) {
    meeting.members--;
    settle(meeting, meeting.members);
}

void lane_main() {
    current->kernel(current->parameters);
    Lane &lane = *running;
    if (!lane.queues[int(Queue::stores)].committed.empty())
        fault("it exits while the copy engine may still be reading its shared memory");
    lane.exited = true;
    leave(lane.cta->warps[lane.thread / 32].meeting);
    leave(lane.cta->meeting);
    leave(lane.cta->cluster->meeting);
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
    getcontext(&lane.context);
    lane.context.uc_stack = {lane.stack, 0, STACK_BYTES};
    lane.context.uc_link = &scheduler;
    makecontext(&lane.context, lane_main, 0);
}

void start(Cluster &cluster, u32 index) {
    const Launch &launch = *current;
    cluster.meeting.members = int(launch.cluster * launch.threads);
    for (u32 rank = 0; rank < launch.cluster; rank++) {
        Cta &cta = cluster.ctas.emplace_back();
        cta.cluster = &cluster;
        cta.rank = int(rank);
        cta.index = index * launch.cluster + rank;
        cta.meeting.members = int(launch.threads);
        cta.warps.assign(launch.threads / 32, Warp{{0, 32, 0}, {}});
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
    swapcontext(&scheduler, &lane.context);
    return true;
}

// Each warp runs as far as it can before the next has a turn, which is what exposes a missing barrier.
bool run_warps(Cluster &cluster, std::mt19937_64 &random) {
    std::vector<size_t> warps(cluster.lanes.size() / 32);
    std::iota(warps.begin(), warps.end(), 0);
    std::shuffle(warps.begin(), warps.end(), random);
    bool any_ran = false;
    for (size_t warp : warps) {
        for (bool ran = true; ran; any_ran |= ran) {
            ran = false;
            for (size_t lane = 0; lane < 32; lane++)
                ran |= resume(cluster.lanes[32 * warp + lane]);
        }
    }
    return any_ran;
}

void land_oldest_copy(Cluster &cluster) {
    static Action action;
    action = std::move(cluster.in_flight.front());
    cluster.in_flight.pop_front();
    running = &cluster.lanes.front();
    // On a fiber, so that a fault has somewhere to leave from.
    static char stack[STACK_BYTES];
    ucontext_t context;
    getcontext(&context);
    context.uc_stack = {stack, 0, STACK_BYTES};
    context.uc_link = &scheduler;
    makecontext(
        &context, [] { action(); }, 0);
    swapcontext(&scheduler, &context);
}

// False once the cluster has ended.
bool advance(Cluster &cluster, std::mt19937_64 &random) {
    if (run_warps(cluster, random))
        return true;
    if (!cluster.in_flight.empty()) {
        land_oldest_copy(cluster);
        return true;
    }
    auto stuck = std::find_if(cluster.lanes.begin(), cluster.lanes.end(), [](const Lane &l) { return !l.exited; });
    if (stuck != cluster.lanes.end() && failure.empty())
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
    setcontext(&scheduler);
    __builtin_unreachable();
}

void wait_until(std::function<bool()> condition) {
    if (condition())
        return;
    Lane &lane = *running;
    lane.may_go_on = std::move(condition);
    swapcontext(&lane.context, &scheduler);
    lane.may_go_on = nullptr;
}

std::string run(const Launch &launch) {
    current = &launch;
    failure.clear();
    block_size.x = launch.threads;
    grid_size.x = launch.grid;
    std::mt19937_64 random(launch.seed);
    std::vector<u32> waiting(launch.grid / launch.cluster);
    std::iota(waiting.begin(), waiting.end(), 0);
    std::shuffle(waiting.begin(), waiting.end(), random);

    std::list<Cluster> resident;
    while (failure.empty() && !(waiting.empty() && resident.empty())) {
        for (; !waiting.empty() && resident.size() < launch.resident_clusters; waiting.pop_back())
            start(resident.emplace_back(), waiting.back());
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
