#include "tests/sim/dependent_launch.hpp"

#include <csignal>

#include <sys/mman.h>

namespace sim {

namespace {

enum {
    SCRATCH = GJ_OPERAND_COUNT,
    COUNTERS,
    REGIONS
};

constexpr size_t REGION_BYTES = 1 << 30;

struct sigaction usual_action;

char *hidden_regions() {
    static void *const start =
        mmap(nullptr, REGIONS * REGION_BYTES, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (start == MAP_FAILED)
        std::abort();
    return static_cast<char *>(start);
}

// With the same alignment, and null if it was.
void *hidden(const void *address, int region) {
    return address ? hidden_regions() + region * REGION_BYTES + REGION_BYTES / 2 + u64(address) % 4096 : nullptr;
}

// It runs on the lane's own stack, which fault() leaves for good.
void report_access(int, siginfo_t *info, void *) {
    const u64 region = (u64(info->si_addr) - u64(hidden_regions())) / REGION_BYTES;
    if (region < REGIONS)
        fault("it touches %s before its wait for the previous kernel", region == SCRATCH ? "scratch"
                                                                       : region == COUNTERS
                                                                           ? "counters"
                                                                           : gj_operand_table[region].name);
    sigaction(SIGSEGV, &usual_action, nullptr); // for the access, when it is made again
}

} // namespace

void hide(InUse in_use, size_t finished_bytes, const gj_problem &problem, gj_operands &operands, gj_memory &memory) {
    const void *d = operands.matrix[GJ_D].data;
    for (int matrix = 0; matrix < GJ_OPERAND_COUNT; matrix++) {
        const void *&data = operands.matrix[matrix].data;
        if (data == d || gj_is_among(matrix, GJ_OUTPUTS) ||
            (in_use == InUse::by_the_caller && !problem.format[matrix].constant))
            data = hidden(data, matrix);
    }
    memory = {hidden(memory.scratch, SCRATCH), hidden(memory.counters, COUNTERS)};
    if (finished_bytes > 0) {
        char *region = hidden_regions() + SCRATCH * REGION_BYTES;
        mprotect(region, REGION_BYTES / 2, PROT_READ);
        memory.scratch = region + REGION_BYTES / 2 - finished_bytes;
    }
}

EarlyStart start_early(Launch launch) {
    Overlap overlap;
    launch.overlap = &overlap;
    struct sigaction action = {};
    action.sa_sigaction = report_access;
    action.sa_flags = SA_SIGINFO | SA_NODEFER;
    sigaction(SIGSEGV, &action, &usual_action);
    std::string failure = run(launch);
    sigaction(SIGSEGV, &usual_action, nullptr);
    if (failure.empty() && !overlap.has_waited)
        failure = "it ends with no wait for the previous kernel";
    return {failure, overlap.ctas_letting_next_start < launch.grid};
}

} // namespace sim
