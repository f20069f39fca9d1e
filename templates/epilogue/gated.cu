// D has a column for each pair. After trade_pair() a lane has one pair for every two of its elements.
DEVICE void store_fragment(const Params &p, const Tile &tile, int warp, int fragment, const Results &values) {
    const Position first = lane_in_d(tile, warp);
    const auto [rows, columns] = extent_from(p, tile, first);
    const bool is_odd = lane_index() & lanes_to_column(1);
    auto *corner = p.d + tile.batch * p.d_stride + first.row * p.d_ld + first.column / 2;
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += 2) {
        const Position at = is_odd ? element_offset(fragment, i + 1) : element_offset(fragment, i);
        store_global_if(at.row < rows && at.column < columns, corner + at.row * p.d_ld + at.column / 2,
                        bits_in_d(values.value[i]));
    }
}
