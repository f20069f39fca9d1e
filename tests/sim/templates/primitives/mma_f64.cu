DEVICE double of_lane(double value, int lane) {
    uint32 words[2];
    __builtin_memcpy(words, &value, sizeof value);
    __builtin_memcpy(&value, &sim::exchange(words, 2)[lane][0], sizeof value);
    return value;
}

// Lane 4 * r + c holds (r + i % 2 * 8, c + i / 2 * 4) of the lhs, and (c + i * 4, r) of the rhs.
DEVICE void multiply_add(Fragment &sums, const double (&lhs)[4], const double (&rhs)[2]) {
    const int row = lane_index() / 4, column = lane_index() % 4 * 2;
    for (int k = 0; k < 8; k++) {
        double left[2], right[2];
        for (int i = 0; i < 2; i++) {
            left[i] = of_lane(lhs[k / 4 * 2 + i], 4 * row + k % 4);
            right[i] = of_lane(rhs[k / 4], 4 * (column + i) + k % 4);
        }
        for (int i = 0; i < 4; i++)
            sums.value[i] += left[i / 2] * right[i % 2];
    }
}
