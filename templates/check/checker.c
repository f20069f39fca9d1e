// Makes test data, and works out in double precision what a product must give. It shares no code with the kernels
// that it judges, and is written in what C and CUDA have in common.
typedef long long int64;
typedef unsigned long long uint64;

@ if job.target.language then
@     include(job.target.language)
@ end
@ if job.target.kind == "gpu" then
#define FUNCTION static __device__ __forceinline__
#define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ struct Request request)
#define REQUEST (&request)
#define BLOCK ((int64)blockIdx.x)
#define BLOCKS ((int64)gridDim.x)
#define THREAD ((int64)threadIdx.x)
#define THREADS ((int64)blockDim.x)
@ else
#define FUNCTION static inline
#define KERNEL(name) void name(const struct Request *request, int64 block, int64 blocks, void *shared)
#define REQUEST request
#define BLOCK block
#define BLOCKS blocks
#define THREAD 0
#define THREADS 1
double erf(double), erfc(double), exp(double), log(double), sqrt(double), tanh(double);
@ end

// These three structs are also in tuner/checker.h.
struct View {
    void *data;
    int64 rows, columns, ld, batch_stride, transposed;
};

struct Sample {
    int64 batch, row, column;
    double expected, low, high;
};

struct Request {
    struct View a, b, c, d, bias;
    int64 m, n, k, batch;
    double alpha, beta;
    int64 small_integers; // the data's kind: they make every sum exact
    int64 sample_count;
    struct Sample *samples;
    float *values;
    int64 *fault;
};

union Double {
    double value;
    uint64 bits;
};

FUNCTION double from_bits(uint64 bits) {
    union Double number;
    number.bits = bits;
    return number.value;
}

FUNCTION double power_of_two(int exponent) {
    return from_bits((uint64)(exponent + 1023) << 52);
}

FUNCTION double size_of(double x) {
    return x < 0 ? -x : x;
}

// Any binary floating-point format, from the widths of its fields.
FUNCTION double decode(unsigned bits, int exponent_bits, int fraction_bits) {
    const int top = (1 << exponent_bits) - 1, exponent = bits >> fraction_bits & top;
    const int fraction = bits & ((1u << fraction_bits) - 1);
    const int significand = exponent ? fraction + (1 << fraction_bits) : 2 * fraction;
    double size = significand * power_of_two(exponent - top / 2 - fraction_bits);
    if (exponent == top)
        size = from_bits((uint64)0x7FF << 52 | (fraction != 0));
    return bits >> (exponent_bits + fraction_bits) ? -size : size;
}

// Rounds to nearest, ties to even.
FUNCTION unsigned encode(double x, int exponent_bits, int fraction_bits) {
    const int top = (1 << exponent_bits) - 1, lowest = 1 - top / 2;
    union Double size;
    size.value = size_of(x);
    const int own = (int)(size.bits >> 52 & 0x7FF) - 1023, exponent = own > lowest ? own : lowest;
    const double whole = size.value * power_of_two(fraction_bits - exponent) + 0x1p52 - 0x1p52;
    const int64 bits = ((int64)(exponent - lowest) << fraction_bits) + (int64)whole;
    const int64 infinity = (int64)top << fraction_bits;
    return (unsigned)(bits < infinity ? bits : infinity) | (unsigned)(x < 0) << (exponent_bits + fraction_bits);
}

FUNCTION uint64 scramble(uint64 x) {
    x = (x ^ x >> 31) * 0x9E3779B97F4A7C15ull;
    x = (x ^ x >> 29) * 0xD6E8FEB86659FD93ull;
    return x ^ x >> 32;
}

// An integer from -2 to 2; or else close to a standard normal, as the sum of eight uniform numbers.
FUNCTION double random_value(uint64 seed, int64 small_integers) {
    const uint64 first = scramble(2 * seed + 1), second = scramble(2 * seed + 2);
    if (small_integers)
        return (int)((first & 0xFFFF) * 5 >> 16) - 2;
    int sum = 0;
    for (int shift = 0; shift < 64; shift += 16)
        sum += (int)(first >> shift & 0xFFFF) + (int)(second >> shift & 0xFFFF);
    return (sum - 4 * 65535) * (1.224744871 / 65536);
}

FUNCTION int64 index_in(const struct View *view, int64 batch, int64 row, int64 column) {
    return batch * view->batch_stride + (view->transposed ? column * view->ld + row : row * view->ld + column);
}
@ for number, name in ipairs({ "a", "b", "c", "d", "bias" }) do
@     local type = job[name] and job[name].dtype or job.d.dtype
@     local bits = type.bytes == 2 and "unsigned short" or "unsigned"
@     local fields = type.exponent_bits .. ", " .. type.fraction_bits

FUNCTION double read_${name}(const struct Request *r, int64 index) {
    return decode(((const ${bits} *)r->${name}.data)[index], ${fields});
}
@     if name == "d" then

FUNCTION double round_like_d(double x) {
    return decode(encode(x, ${fields}), ${fields});
}

FUNCTION int is_poison(const struct Request *r, int64 index) {
    return ((const ${bits} *)r->d.data)[index] == (${bits})~0u;
}
@     else

KERNEL(fill_${name}) {
    const struct View *view = &REQUEST->${name};
    for (int64 line = BLOCK; line < REQUEST->batch * view->rows; line += BLOCKS) {
        ${bits} *row = (${bits} *)view->data + line / view->rows * view->batch_stride + line % view->rows * view->ld;
        for (int64 column = THREAD; column < view->columns; column += THREADS) {
            const uint64 seed = ((uint64)${number} << 56) + line * view->columns + column;
            row[column] = encode(random_value(seed, REQUEST->small_integers), ${fields});
        }
    }
}
@     end
@ end

// What one element must be, and the interval in which a right answer lies.
FUNCTION void work_out(const struct Request *r, struct Sample *sample) {
    const int64 batch = sample->batch, row = sample->row, column = sample->column;
    double sum = 0, magnitude = 0;
    for (int64 k = 0; k < r->k; k++) {
        const double term = read_a(r, index_in(&r->a, batch, row, k)) * read_b(r, index_in(&r->b, batch, k, column));
        sum += term;
        magnitude += size_of(term);
    }
    const double c = r->c.data ? r->beta * read_c(r, index_in(&r->c, batch, row, column)) : 0;
    const int64 bias_index = batch * r->bias.batch_stride + (r->bias.transposed ? row : column);
    const double bias = r->bias.data ? read_bias(r, bias_index) : 0;
    const double x = r->alpha * sum + c + bias;

    // Sums in f32 lose a last place at each step, in no fixed direction as far as the terms' signs are random.
    magnitude = size_of(r->alpha) * magnitude + size_of(c) + size_of(bias);
    double slack = r->small_integers ? 0 : (4 + sqrt((double)r->k)) * 0x1p-23 * magnitude;
@ if job.activation then
    sample->expected = ${job.activation.reference};
    slack = slack * ${job.activation.slope} + size_of(x) * ${job.activation.error};
@ else
    sample->expected = x;
@ end
    sample->low = round_like_d(sample->expected - slack);
    sample->high = round_like_d(sample->expected + slack);
}

// One sample from each of sample_count equal stretches of D, the first and last elements among them.
KERNEL(choose_samples) {
    const struct Request *r = REQUEST;
    const int64 total = r->batch * r->m * r->n, stretch = total / r->sample_count, longer = total % r->sample_count;
    for (int64 i = BLOCK * THREADS + THREAD; i < r->sample_count; i += BLOCKS * THREADS) {
        const int64 first = i * stretch + (i < longer ? i : longer), length = stretch + (i < longer);
        const int64 index = i == r->sample_count - 1 ? total - 1 : first + (int64)(scramble(i) % length);
        struct Sample sample = {index / r->n / r->m, index / r->n % r->m, index % r->n, 0, 0, 0};
        work_out(r, &sample);
        r->samples[i] = sample;
    }
}

// Reads the samples' elements of D. Also goes through all of D's memory, which was poisoned, and one row on either
// side: every element must have been written, and nothing else. `fault` gets the place of one that is wrong, plus one.
KERNEL(inspect) {
    const struct Request *r = REQUEST;
    for (int64 i = BLOCK * THREADS + THREAD; i < r->sample_count; i += BLOCKS * THREADS) {
        const struct Sample *sample = &r->samples[i];
        r->values[i] = (float)read_d(r, index_in(&r->d, sample->batch, sample->row, sample->column));
    }
    const int64 lines = r->batch * r->d.rows;
    for (int64 line = BLOCK - 1; line <= lines; line += BLOCKS) {
        const int64 written = line >= 0 && line < lines && line % r->d.rows < r->m ? r->n : 0;
        for (int64 column = THREAD; column < r->d.ld; column += THREADS) {
            const int64 index = line * r->d.ld + column;
            if (column < written ? !(size_of(read_d(r, index)) < 1e300) : !is_poison(r, index))
                *r->fault = index + r->d.ld + 1;
        }
    }
}

// An ordinary small kernel, to stand between launches as a model's other kernels do.
KERNEL(interlude) {
    if (THREAD == 0)
        REQUEST->values[0] = 0;
}
