DEVICE double load_shared_double(uint32 from) { return in_shared<double>(from); }

// Lane 4 * r + c holds (r + i % 2 * 8, c + i / 2 * 4) of the lhs, and (c + i * 4, r) of the rhs.
DEVICE void multiply_add(Fragment &sums, const double (&lhs)[4], const double (&rhs)[2]) {
    const int row = lane_index() / 4, column = lane_index() % 4 * 2;
    double left[4][4], right[8][4]; // of the lanes that hold this lane's rows, and its columns
    __builtin_memcpy(left, &sim::exchange(reinterpret_cast<const uint32 *>(lhs), 8)[4 * row], sizeof left);
    __builtin_memcpy(right, &sim::exchange(reinterpret_cast<const uint32 *>(rhs), 4)[4 * column], sizeof right);
    for (int k = 0; k < 8; k++)
        for (int i = 0; i < 4; i++)
            sums.value[i] += left[k % 4][k / 4 * 2 + i / 2] * right[i % 2 * 4 + k % 4][k / 4];
}
