// The values in references/, which come from other people's implementations of Blackwell's layouts.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "tests/sim/machine.hpp"

namespace sim {

// By the words before a line's colon. A dash is read as 0.
using Reference = std::map<std::string, std::vector<u64>>;

const Reference &cute();
const Reference &triton();

// The value of a layout that is given by its values at powers of two.
u32 layout_at(const std::vector<u64> &layout, u32 index);

} // namespace sim
