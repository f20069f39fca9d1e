// A record of what kernels issue to the tensor core.
#pragma once

#include <vector>

#include "tests/sim/machine.hpp"

namespace sim {

struct Tcgen05Log {
    std::vector<Tcgen05Mma> mmas;
    std::vector<u64> copies; // their descriptors
};

extern Tcgen05Log *tcgen05_log; // null to record nothing

} // namespace sim
