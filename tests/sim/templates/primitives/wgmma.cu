template <int COLUMNS>
DEVICE void wgmma_async(Fragment *sums, ${lhs_in_registers and "const Vec128 &" or "uint64 "}lhs, uint64 rhs,
                           bool accumulate) {
    sim::wgmma({{sim::Element::${lhs_type.name}, sim::Element::${rhs_type.name}}, COLUMNS,
                ${lhs_in_registers and "0, lhs.word" or "lhs, nullptr"}, rhs, ${not lhs.k_major}, ${not rhs.k_major},
                accumulate, sums->value});
}

// A warp goes through these as one.
DEVICE void warpgroup_arrive() { __syncwarp(); }
DEVICE void warpgroup_commit_batch() { sim::commit(sim::Queue::multiplies); }

template <int PENDING> DEVICE void warpgroup_wait() {
    sim::wait(sim::Queue::multiplies, PENDING);
    __syncwarp();
}

DEVICE void pin(Fragment &) {}
