DEVICE void multiply_add(Fragment &sums, const Run &lhs, uint32 rhs_low, uint32 rhs_high) {
    sim::mma(sim::Element::${job.a.dtype.name}, sums.value, lhs.word, rhs_low, rhs_high);
}

DEVICE Run load_matrices(uint32 row, bool transposed = false) {
    Run run;
    sim::load_matrices(row, transposed, run.word);
    return run;
}

DEVICE Run load_matrices_transposed(uint32 row) { return load_matrices(row, true); }

using sim::copy_async;
DEVICE void commit_copies() { sim::commit(sim::Queue::copies); }
template <int PENDING> DEVICE void wait_for_copies() { sim::wait(sim::Queue::copies, PENDING); }
