// The arithmetic of Blackwell's own instructions, which may scale blocks of k and keep all of a float's bits.
#pragma once

#include "tests/sim/machine.hpp"

namespace sim {

// The 32 bytes of a row or a column that one instruction takes.
struct Factors {
    double value[64];
    u32 count;
    bool are_integers;
};

u32 bits_of(Element type);
Factors factors_of(Element type, const void *bytes);

// It is a fault unless an instruction has those types and that block, and can start at that byte of a word of scales.
void check_block_scales(Element type, Element scale_type, u32 block, u32 first_byte);

// The lowest byte of `scales` is the first block's.
void apply_scales(Factors &factors, Element scale_type, u32 block, u32 scales);

// Takes and gives the bits of a float or an int.
u32 add_products(const Factors &lhs, const Factors &rhs, u32 sum);

} // namespace sim
