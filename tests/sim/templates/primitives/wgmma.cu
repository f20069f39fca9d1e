DEVICE void multiply_async(Fragment *sums, uint64 lhs, uint64 rhs, bool accumulate) {
    sim::wgmma({sim::Element::${lhs.dtype.name}, ${rhs.extent}, lhs, rhs, ${not lhs.k_major}, ${not rhs.k_major},
                accumulate, sums->value});
}

// A warp goes through these as one.
DEVICE void begin_multiplies() { __syncwarp(); }
DEVICE void commit_multiplies() { sim::commit(sim::Queue::multiplies); }

template <int PENDING> DEVICE void wait_for_multiplies() {
    sim::wait(sim::Queue::multiplies, PENDING);
    __syncwarp();
}

DEVICE void pin(Fragment &) {}
