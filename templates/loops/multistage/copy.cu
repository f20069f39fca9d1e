// Copies a source's values to shared memory, step after step of k. Value i of a step lies at place i of its panel, and
// is copied by thread i % THREADS. A source has:
//   Value, COUNT           the type and number of a step's values; a power of two
//   has(first), at(first)  whether the value `first` beyond this thread's own first one exists, and its cursor
//   advance()              on to the next step
@ inputs("ring")

// Where copies are not asynchronous, values wait in registers for so many steps.
constexpr int REGISTER_SETS = ${ring.register_sets};

// A step's copy may be made in several parts, between products. Parts beyond the last are empty.
struct Share {
    int turn; // of the step, counted from any multiple of REGISTER_SETS steps into the work
    int part = 0, parts = 1;

    DEVICE bool includes(int copy, int copies) const {
        return copy * parts / copies == part;
    }

    DEVICE bool is_last() const {
        return part == parts - 1;
    }
};

template <class Source, class Conversion = NoConversion> struct Copy {
    typedef typename Source::Value Value;
    static constexpr bool IS_ASYNC = HAS_ASYNC_COPIES && !Conversion::IS_BEFORE_STORE;
    static constexpr int BYTES = Source::COUNT * sizeof(Value); // of each stored part
    static constexpr int EACH = (Source::COUNT + THREADS - 1) / THREADS;
    static constexpr int ASYNC_COPIES = IS_ASYNC ? Source::COUNT / THREADS : 0;

    Source source;
    Value waiting[REGISTER_SETS][EACH];

    DEVICE explicit Copy(const Source &start) : source(start) {
        if constexpr (!IS_ASYNC)
#pragma unroll
            for (int set = 0; set < REGISTER_SETS; set++) {
#pragma unroll
                for (int i = 0; i < EACH; i++)
                    waiting[set][i] = load(i);
                source.advance();
            }
    }

    static DEVICE bool takes_part() {
        return Source::COUNT >= THREADS || threadIdx.x < Source::COUNT;
    }

    DEVICE Value load(int i) const {
        return load_if<Value>(takes_part() && source.has(i * THREADS), source.at(i * THREADS));
    }

    static DEVICE void store(uint32 to, const Value &value) {
        if constexpr (!Conversion::IS_BEFORE_STORE)
            store_shared(to, value);
        else
#pragma unroll
            for (int part = 0; part < STORED_PARTS; part++)
                store_shared(to + part * BYTES,
                             Vec128{{${repeated("Conversion::before_store(value.word[#], part)", 4)}}});
    }

    DEVICE void copy(uint32 panel, Share share) {
#pragma unroll
        for (int i = 0; i < EACH; i++) {
            if (!share.includes(i, EACH))
                continue;
            const uint32 to = panel + (threadIdx.x + i * THREADS) * sizeof(Value);
            if constexpr (IS_ASYNC) {
                const Cursor from = source.at(i * THREADS);
                if (takes_part())
                    copy_async_if<Value>(source.has(i * THREADS), to, from);
            } else {
                Value &value = waiting[share.turn % REGISTER_SETS][i];
                if (takes_part())
                    store(to, value);
                value = load(i);
            }
        }
        if (share.is_last())
            source.advance();
    }
};

// A source of vectors from the rows of a matrix, through a running pointer. Here a column is a vector. A layout has:
//   COUNT, place(index)    where a step's vector lies; the places of indices with no bit in common add up
//   step(k)                how much further on the next step lies
template <class Layout> struct Vectors {
    typedef Vec128 Value;
    static constexpr int COUNT = Layout::COUNT;

    Cursor cursor;
    int64 pitch, odd_offset; // an odd row lies that much further on
    Position left; // from this thread's first vector to the matrix's end
    int k;

    // `corner` is the first step's, and `size` is counted from there.
    DEVICE Vectors(const void *corner, int64 pitch, Position size, int k, int64 odd_offset = 0)
        : pitch(pitch), odd_offset(odd_offset), k(k) {
        const Position own = Layout::place(threadIdx.x % COUNT);
        cursor = cursor_at(static_cast<const char *>(corner) + bytes_to(own));
        left = {size.row - own.row, size.column - own.column};
    }

    DEVICE int64 bytes_to(Position place) const {
        return place.row * pitch + (place.row & 1) * odd_offset + place.column * int(sizeof(Vec128));
    }

    DEVICE bool has(int first) const {
        return Layout::place(first).row < left.row && Layout::place(first).column < left.column;
    }

    DEVICE Cursor at(int first) const {
        return cursor + bytes_to(Layout::place(first));
    }

    DEVICE void advance() {
        const Position step = Layout::step(k);
        cursor = cursor + bytes_to(step);
        left = {left.row - step.row, left.column - step.column};
        k += TILE_K;
    }
};
