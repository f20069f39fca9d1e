// D leaves 16 bytes at a time.
@ inputs("problem", "streams_d")
@ local d = problem.d.dtype

typedef Runs<${d.bytes}> RunsOfD;

DEVICE uint32 word_of_run(const Result *run, int word) {
@ if d.bits == 8 then
    uint32 bytes = 0;
#pragma unroll
    for (int i = 0; i < 4; i++)
        bytes |= uint32(bits_in_d(run[4 * word + i])) << 8 * i;
    return bytes;
@ elseif d.bits == 16 then
    return pack_${d.name}(run[2 * word], run[2 * word + 1]);
@ else
    return bits_in_d(run[word / ${d.bits // 32}]) >> word % ${d.bits // 32} * 32;
@ end
}

// TRADING_LANES fragments that lie side by side, from `first` on.
DEVICE void store_wide(const Params &p, const Tile &tile, int warp, int first, const Results *fragments) {
    const Position corner = RunsOfD::corner(tile, warp);
    const auto [rows, columns] = extent_from(p, tile, corner);
    ${d.storage} *start = p.d + tile.batch * p.d_stride + corner.row * p.d_ld + corner.column;
#pragma unroll
    for (int i = 0; i < FRAGMENT_VALUES; i += RunsOfD::LENGTH) {
        Vec128 vec;
#pragma unroll
        for (int word = 0; word < 4; word++)
            vec.word[word] = word_of_run(&fragments[word / RunsOfD::WORDS].value[i], word % RunsOfD::WORDS);
        RunsOfD::trade(vec);
        const Position at = element_offset(first, i);
        store_${streams_d and "streaming" or "global"}_if(at.row < rows && at.column < columns, start + at.row * p.d_ld + at.column, vec);
    }
}
