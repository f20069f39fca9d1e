// The stretch of k that one product of the batch sums. No end takes it outside the inputs.
struct Stretch {
    int first, count;
};

DEVICE int clamped_end(const struct Params *p, int product, int least) {
    const int end = product < 0 ? 0 : min(p->k_ends[product], p->k);
    return end > least ? end : least;
}

DEVICE struct Stretch stretch_of(const struct Params *p, int product) {
    const int first = clamped_end(p, product - 1, 0);
    const struct Stretch stretch = {first, clamped_end(p, product, first) - first};
    return stretch;
}
