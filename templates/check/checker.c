// Makes test data, and works out in double precision what a product must give. It shares no code with the kernels
// that it judges.
@ include("lib/portable.c")

// These structs are those of core/recipe/requests.h.
struct Ball {
    double value, slack;
};

struct View {
    void *data;
    int64 planes, rows, columns, ld, batch_stride, transposed;
    int64 samples;
    struct Ball *terms;
};

struct Sample {
    int64 batch, row, column;
    double expected, low, high;
};

struct Request {
    int64 m, n, k, batch;
    double alpha, beta, lora_scale;
    int64 segment_ends[8];
    struct PackedLayout packed;
    int64 small_integers; // the data's kind: they make every sum exact
    int64 sample_count;
    struct Sample *samples;
    double *values;
    int64 *faults;
    int64 first_term, end_term;
@ for _, operand in ipairs(problem.operands) do
    struct View ${operand.name};
@ end
};

STATIC_ASSERT(sizeof(struct View) == ${sizes.view}, "View differs from gj_view");
STATIC_ASSERT(sizeof(struct Sample) == ${sizes.sample}, "Sample differs from gj_sample");
STATIC_ASSERT(sizeof(struct Request) == ${sizes.before_views + #problem.operands * sizes.view}, "Request differs from gj_check_request");

@ include("check/data.c")
@ include("check/fusion.c")
@ if problem.microscales then
@     include("check/microscales.c")
@ end
@ local d = problem.d.dtype

// The step of A's k that meets that place in B. They differ where act-order has sorted the weights.
FUNCTION int64 k_at(const struct Request *r, int64 place) {
    return ${problem.weights and problem.weights.sorted and "((const int *)part_of(r, 0, r->packed.order))[place]" or "place"};
}

// The sum of the terms of one element, and of their sizes.
FUNCTION void sum_terms(const struct Request *r, const struct Sample *at, double *sum, double *magnitude) {
    const double a_scale = r->k ? channel_scale_a(r, at->batch, at->row) : 1;
    const double b_scale = r->k ? channel_scale_b(r, at->batch, at->column) : 1;
@ if problem.k_grouped then
    const int *ends = integers_of(&r->k_ends);
    const int64 first = at->batch ? ends[at->batch - 1] : 0, end = ends[at->batch];
@ else
    const int64 first = 0, end = r->k;
@ end
@ if problem.microscales then
    double a_microscale = 0, b_microscale = 0;
@ end
    for (int64 place = first; place < end; place++) {
@ if problem.microscales then
        if (place % MICROSCALE_BLOCK == 0) {
            a_microscale = microscale_a(r, at->batch, at->row, place, a_scale);
            b_microscale = microscale_b(r, at->batch, at->column, place, b_scale);
        }
        const double term = value_of_a(r, at->batch, at->row, place, a_microscale * a_scale) *
                            value_of_b(r, at->batch, at->column, place, b_microscale * b_scale);
@ else
        const double term = value_of_a(r, at->batch, at->row, k_at(r, place), a_scale) *
                            value_of_b(r, at->batch, at->column, place, b_scale);
@ end
        *sum += term;
        *magnitude += size_of(term);
    }
}

// What the epilogue gets.
FUNCTION struct Ball expect_acc(const struct Request *r, int64 batch, int64 row, int64 column) {
    const struct Sample at = {batch, ${problem.route == "dispatch" and "token_of(r, batch, row)" or "row"}, column, 0, 0, 0};
    double sum = 0, terms = 0, rounding = 0;
    sum_terms(r, &at, &sum, &terms);
@ if problem.lora then
    add_adapter(r, row, column, &sum, &terms, &rounding);
@ end

    // Sums in f32 lose a last place at each step, in no fixed direction as far as the terms' signs are random.
    terms *= size_of(r->alpha);
    double slack = (4 + sqrt((double)r->k)) * 0x1p-23 * terms + size_of(r->alpha) * rounding;
@ if problem.sum.name == "i32" then
    // The sum is exact. What remains is the rounding of its factors, and that of the doubles here.
@     if d.name == "i32" then
    slack = 0;
@     else
    slack = 0x1p-21 * size_of(r->alpha * sum) + 0x1p-45 * terms;
@     end
@ elseif problem.sum.name == "f64" then
    slack *= 0x1p-28; // for 29 more bits, and for the sum here, which is no better
@ elseif problem.rounds_to_tf32 then
    // Each factor is rounded to 11 bits. The terms' random signs cancel most of that.
    slack += 0x1p-9 * terms / sqrt(r->k > 64 ? r->k / 64.0 : 1);
@ elseif problem.split_into then
    slack += 0x1p-20 * terms; // for the bits beyond the 22 of a factor's two parts, and the product that is left out
@ elseif view.a.dtype.bits == 8 and target.fp8 then
    // An FP8 instruction cuts its terms off 14 bits below the largest, or below the sum, which promotion keeps small.
    slack += 0x1p-10 * terms / sqrt(${problem.fast and not problem.block_scaled and "1.0" or "r->k > 128 ? r->k / 128.0 : 1"});
@ end
@ -- A dynamic scale is no power of two, and takes small integers to the top of their type. So do NVFP4's microscales.
@ local to_nvfp4 = problem.fields.microscaling == "nvfp4" and (problem.a.converted_to or problem.b.converted_to)
@ if not (view.a.scale and view.a.scale.dynamic or view.b.scale and view.b.scale.dynamic or to_nvfp4) then
    slack = r->small_integers ? 0 : slack;
@ end
@ include("check/instruction.c")
    const struct Ball acc = {r->alpha * sum, slack};
    return acc;
}

@ include("check/epilogue.c")
@ include("check/outputs.c")

// An ordinary small kernel, to stand between launches as a model's other kernels do.
KERNEL(spacer_kernel) {
    if (THREAD == 0)
        REQUEST->values[0] = 0;
}
