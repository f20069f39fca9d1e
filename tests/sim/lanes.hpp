// The simulator's own view of a launch: lanes, and the CTAs and clusters that they belong to.
#pragma once

#include <deque>
#include <functional>
#include <list>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "tests/sim/tcgen05_state.hpp"

namespace sim {

using Action = std::function<void()>;

// Threads that meet. Those that exit no longer count, unless a number of threads is named.
struct Meeting {
    int arrived = 0, members = 0;
    u64 round = 0;
    Relay relay = {};
};

struct Barrier {
    int arrivals, missing;
    long bytes = 0;
    u32 parity = 0;
    Relay relay = {};
};

// A row of an operand of AMD's. An instruction that is not so deep leaves zeros.
struct Row {
    Line part[4];
};

struct Warp {
    Meeting meeting;
    WarpWords words[2];
    Row rows[16];
    u64 round_of_rows = 0; // the meeting whose words they were gathered from
    bool is_starved = false;
};

struct Cluster;

struct Cta {
    Cluster *cluster;
    int rank;
    u32 index;
    Meeting meeting, named[16], pair;
    std::vector<Warp> warps;
    std::vector<char> shared;
    std::map<u32, Barrier> barriers;
    TensorMemory tensor_memory;
    bool lets_next_start = false;
};

struct Groups {
    std::vector<Action> open;
    std::list<std::vector<Action>> committed; // which, unlike a deque, allocates nothing until it is used
};

struct Lane {
    Cta *cta;
    u32 thread;
    void *context;
    char *stack = nullptr;
    bool exited = false;
    std::function<bool()> may_go_on;  // empty unless it waits
    std::optional<u64> cluster_round; // that it has arrived in, and not yet waited for
    Groups queues[4];
    Tcgen05Order order;
};

struct Cluster {
    Meeting meeting;
    std::deque<Cta> ctas;
    std::deque<Lane> lanes;
    std::deque<Action> in_flight; // copies that land only when no lane can go on without them
    std::deque<Action> commits;   // of tcgen05, which arrive in order
    u32 sequences = 0;            // of events
};

extern Lane *running;
extern u32 warp_size;

// Lets other lanes run until the condition holds.
void wait_until(std::function<bool()> condition);

void meet(Meeting &meeting, int expected, bool waits = true);

// Ends a round of the meeting if everyone is there.
void settle(Meeting &meeting, int expected);

Cta &cta_at(u32 address);
void arrive_with(const Clock &known, u32 barrier, int expected_bytes);
void count_bytes(u32 barrier, long bytes);

// What a grid does while the previous kernel is running.
struct Overlap {
    bool has_waited = false;
    u32 ctas_letting_next_start = 0;
};

struct Launch {
    void (*kernel)(const void *parameters);
    const void *parameters;
    u32 warp_size, grid, threads, shared_bytes, cluster;
    u32 resident_clusters;
    u64 seed; // of the order in which clusters start and warps run
    bool starves = false;
    long *zero_filled = nullptr;
    Overlap *overlap = nullptr; // with one, the previous kernel never ends, and lanes go only as far as they then can
};

extern const Launch *current_launch;

// The fault or deadlock that ended it, or nothing.
std::string run(const Launch &launch);

} // namespace sim
