// MFMA and WMMA.
#include <cstring>

#include "tests/sim/amd_layouts.h"
#include "tests/sim/lanes.hpp"

namespace sim {

namespace {

// One row of an operand, from the lanes that hold it. An instruction that is under 16 words deep leaves zeros.
void gather(const amd_layout &layout, const WarpWords &words, int word_count, int row, Line &line) {
    for (int lane = row; lane < layout.lanes; lane += 16) {
        for (int element = 0; element < 2 * word_count; element++) {
            const u32 word = words[lane][element / 2];
            if (&layout == &RDNA3 && word != words[lane ^ 16][element / 2])
                fault("the halves of the wave give different operands to WMMA");
            line[layout.k_of(lane, element)] = word >> element % 2 * 16;
        }
    }
}

} // namespace

void amd_multiply(const char *builtin, Types types, void *sums, const u32 *lhs, const u32 *rhs, int words) {
    const amd_layout &layout = std::strstr(builtin, "mfma") ? CDNA : std::strstr(builtin, "gfx12") ? RDNA4 : RDNA3;
    const int lane = int(running->thread % warp_size);
    if (layout.lanes != int(warp_size))
        fault("%s needs a wave of %d", builtin, layout.lanes);
    Line column = {}, row = {};
    gather(layout, exchange(rhs, words), words, lane % 16, column);
    const WarpWords &rows = exchange(lhs, words);
    for (int i = 0; i < layout.sums; i++) {
        gather(layout, rows, words, layout.row_of(lane, i), row);
        add_products(types, row, column, static_cast<u32 *>(sums) + i, true);
    }
}

} // namespace sim
