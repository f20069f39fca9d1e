// Every tile is whole.
DEVICE bool reduce(const Params &, const Work &, int, Accumulator &) {
    return true;
}
