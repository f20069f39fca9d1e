// An input whose rows may start anywhere. Each vector is cut from the two aligned ones around it, which wait in
// registers for a step.
template <class Source, int EXTENT, class Conversion>
struct UnalignedInput : Panel<Source::K_MAJOR, EXTENT, Conversion> {
    static constexpr bool K_MAJOR = Source::K_MAJOR;
    typedef Panel<K_MAJOR, EXTENT, Conversion> Layout;
    static constexpr int EACH = (Layout::COUNT + THREADS - 1) / THREADS;
    static constexpr int ASYNC_COPIES = 0;

    const Source matrix;
    const int outer;
    int k; // of the step that is waiting
    const uint16 *cursor; // this thread's first vector of it
    bool is_clear;
    TwoWords waiting[EACH];

    DEVICE UnalignedInput(const Source &whole, int outer, const Work &work)
        : matrix(cut_off(whole, work)), outer(outer), k(work.k_begin * TILE_K) {
        cursor = matrix.address(clamped(0).row, clamped(0).column);
        fetch();
    }

    DEVICE Position place_of(int i) const {
        return Layout::own_vector(outer, k, i);
    }

    // What lies beyond m or n may be anything, so the matrix's edge can stand in for it.
    DEVICE Position clamped(int i) const {
        const Position at = place_of(i);
        return K_MAJOR ? Position{min(at.row, matrix.rows - 1), at.column}
                       : Position{at.row, min(at.column, matrix.columns - 1)};
    }

    // Vectors and steps lie a multiple of 16 bytes apart, so all of a thread's are shifted alike.
    DEVICE const Vec128 *words_around(int i) const {
        const Position further = Layout::place(i * THREADS);
        const bool is_inside = K_MAJOR ? place_of(i).row < matrix.rows : place_of(i).column < matrix.columns;
        const int64 elements = is_inside ? further.row * matrix.ld + further.column * VEC_LENGTH : 0;
        return reinterpret_cast<const Vec128 *>((uint64(cursor) & ~uint64(15)) + elements * 2);
    }

    // The checks at the edges take longer than the copy itself. If this thread's first and last vectors lie clear of
    // them, so do those between.
    DEVICE void fetch() {
        const Position first = clamped(0), last = clamped(EACH - 1);
        is_clear = matrix.is_inner(first.row, first.column) && matrix.is_inner(last.row, last.column) &&
                   (!K_MAJOR || last.column + VEC_LENGTH <= matrix.columns);
        if (is_clear) {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                waiting[i] = {load_global_if(true, words_around(i)), load_global_if(true, words_around(i) + 1)};
        } else {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                waiting[i] = matrix.fetch(place_of(i).row, place_of(i).column);
        }
    }

    DEVICE void store(uint32 to) const {
        if (is_clear) {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                store_shared(to + i * THREADS * sizeof(Vec128), shifted(waiting[i], uint32(uint64(cursor))));
        } else {
#pragma unroll
            for (int i = 0; i < EACH; i++)
                store_shared(to + i * THREADS * sizeof(Vec128),
                             matrix.assemble(waiting[i], place_of(i).row, place_of(i).column));
        }
    }

    DEVICE void copy(uint32 panel, Share share) {
        if (share.part > 0)
            return;
        if (Layout::COUNT >= THREADS || threadIdx.x < Layout::COUNT)
            store(panel + threadIdx.x * sizeof(Vec128));
        k += TILE_K;
        cursor += K_MAJOR ? TILE_K : TILE_K * matrix.ld;
        fetch();
    }

    DEVICE void skip() {}
};
