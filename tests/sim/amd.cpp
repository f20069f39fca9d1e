// MFMA and WMMA.
#include <cstring>

#include "tests/sim/amd_layouts.h"
#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

// The 16 steps of k of one row of an operand, from the lanes that hold them.
void gather(const amd_layout &layout, const WarpWords &words, Element type, int row, float line[16]) {
    for (int lane = row; lane < layout.lanes; lane += 16) {
        for (int element = 0; element < layout.operand_elements; element++) {
            const u32 word = words[lane][element / 2];
            if (&layout == &RDNA3 && word != words[lane ^ 16][element / 2])
                fault("the halves of the wave give different operands to WMMA");
            line[layout.k_of(lane, element)] = decode(type, word >> element % 2 * 16);
        }
    }
}

} // namespace

void amd_multiply(const char *builtin, Element type, float *sums, const u32 *lhs, const u32 *rhs) {
    const amd_layout &layout = std::strstr(builtin, "mfma") ? CDNA : std::strstr(builtin, "gfx12") ? RDNA4 : RDNA3;
    const int lane = int(running->thread % warp_size);
    if (layout.lanes != int(warp_size))
        fault("%s needs a wave of %d", builtin, layout.lanes);
    float column[16], row[16];
    gather(layout, exchange(rhs, layout.operand_elements / 2), type, lane % 16, column);
    const WarpWords &rows = exchange(lhs, layout.operand_elements / 2);
    for (int i = 0; i < layout.sums; i++) {
        gather(layout, rows, type, layout.row_of(lane, i), row);
        float sum = 0;
        for (int k = 0; k < 16; k++)
            sum += row[k] * column[k];
        sums[i] += sum;
    }
}

} // namespace sim
