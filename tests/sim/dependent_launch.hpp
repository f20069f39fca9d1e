// Programmatic dependent launch (PDL): a kernel may start while those ahead of it are still running.
#pragma once

#include "tests/sim/lanes.hpp"

extern "C" {
#include "core/problem/arguments.h"
#include "device/launch/kernel.h"
}

namespace sim {

// What unfinished kernels may be using. The caller's can write anything that is not promised constant.
enum class InUse {
    by_the_caller,
    by_this_call
};

// Points whatever is in use at memory that cannot be touched. Scratch, counters and D always are, but the
// scratch's first `finished_bytes`, which kernels that have ended wrote, can be read as zeros.
void hide(InUse in_use, size_t finished_bytes, const gj_problem &problem, gj_operands &operands, gj_memory &memory);

struct EarlyStart {
    std::string failure;
    bool holds_next_back; // the next kernel cannot start until this one's wait is over
};

// Runs every CTA as far as it gets while the previous kernel goes on. Touching what is hidden is a failure. So is
// ending with no wait at all, since the next kernel's wait would then not cover the previous one.
EarlyStart start_early(Launch launch);

} // namespace sim
