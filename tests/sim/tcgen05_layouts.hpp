// What tcgen05's descriptors mean, and where its operands lie. An illegal or reserved value is a fault.
#pragma once

#include "tests/sim/machine.hpp"

namespace sim {

constexpr u32 MMA_DEPTH_BYTES = 32;

struct InstructionDescriptor {
    struct Input {
        Element type;
        bool mn_major;
        u32 scale_byte;
    } lhs, rhs;
    u32 m, n;
    Element scale_type;
};

InstructionDescriptor decode_instruction(const Tcgen05Mma &mma);

struct SharedDescriptor {
    u32 start, leading_offset, stride_offset;
    bool swizzled;

    // Of a byte of one row of the lhs or column of the rhs.
    u32 k_major_address(u32 row, u32 byte) const;
    u32 mn_major_address(u32 row, u32 byte, u32 element_bytes) const;
};

SharedDescriptor decode_shared(u64 descriptor);

// These are offsets in tensor memory: lane << 16 | column. `rows` are those of one CTA.
u32 sum_cell(u32 rows, u32 row, u32 column);
u32 scale_cell(u32 row);
u32 loaded_cell(u32 thread, u32 word); // by the shape 16x256b

} // namespace sim
