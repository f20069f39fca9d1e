#include "tests/gpu/cases.h"

#include <math.h>

#include "core/util/integers.h"
#include "core/util/text.h"
#include "tests/support/elements.h"
#include "tests/support/formats.h"
#include "tests/support/fusion_kinds.h"

enum {
    LAYOUTS = 4,
    SMALL_TILES = 2, // the first of each list, for problems that have more tiles than the GPU has SMs
    TILES = 5,
    ROUNDS = 2
};

static const double MOST_MULTIPLY_ADDS = 4e8; // which the host's reference does in a fraction of a second
static const double MOST_ELEMENTS = 4e6;      // of the inputs, likewise

typedef struct tile {
    int m, n, k;
} tile;

typedef struct main_loop {
    const char *text;
    tile tiles[TILES];
    int most_m;
    bool needs_many_tiles; // for each CTA
    bool multicasts;
} main_loop;

static const main_loop loops[] = {
    {.text = "hopper,swap=0,schedule=cooperative,cluster=1x1",
     .tiles = {{64, 64, 64}, {128, 48, 64}, {128, 256, 64}, {192, 112, 64}, {64, 96, 128}},
     .most_m = 600},
    {.text = "hopper,swap=1,schedule=cooperative,cluster=1x1",
     .tiles = {{16, 64, 128}, {48, 128, 64}, {8, 64, 256}, {88, 192, 64}, {128, 256, 64}},
     .most_m = 300},
    {.text = "hopper,swap=0,schedule=ping-pong,cluster=1x1",
     .tiles = {{64, 64, 64}, {64, 128, 64}, {64, 256, 64}, {128, 128, 64}, {64, 80, 128}},
     .most_m = 600,
     .needs_many_tiles = true},
    {.text = "hopper,swap=1,schedule=ping-pong,cluster=1x1",
     .tiles = {{32, 64, 64}, {64, 128, 64}, {200, 64, 64}, {128, 128, 64}, {24, 64, 128}},
     .most_m = 300,
     .needs_many_tiles = true},
    {.text = "hopper",
     .tiles = {{64, 64, 64}, {64, 128, 64}, {128, 128, 64}, {128, 64, 64}, {64, 64, 128}},
     .most_m = 600,
     .multicasts = true},
    {.text = "skinny",
     .tiles = {{8, 16, 256}, {16, 32, 256}, {16, 128, 128}, {64, 256, 64}, {8, 32, 512}},
     .most_m = 64},
    {.text = "tiled",
     .tiles = {{32, 64, 32}, {64, 64, 64}, {128, 128, 32}, {64, 128, 64}, {128, 32, 64}},
     .most_m = 600},
};

// With tiles that leave registers for partial sums, scales and widened weights.
static const main_loop quantised_loops[] = {
    {.text = "hopper,swap=0,schedule=cooperative,cluster=2x1",
     .tiles = {{64, 64, 64}, {128, 48, 64}, {128, 128, 64}, {128, 160, 64}, {64, 96, 128}},
     .most_m = 600,
     .multicasts = true},
    {.text = "hopper,swap=1,schedule=cooperative,cluster=1x1",
     .tiles = {{16, 64, 128}, {48, 128, 64}, {8, 64, 256}, {96, 128, 64}, {32, 192, 64}},
     .most_m = 300},
    {.text = "hopper,swap=1,schedule=ping-pong,cluster=1x2",
     .tiles = {{32, 64, 64}, {64, 128, 64}, {96, 64, 64}, {64, 64, 128}, {16, 128, 128}},
     .most_m = 300,
     .needs_many_tiles = true,
     .multicasts = true},
    {.text = "skinny",
     .tiles = {{8, 16, 256}, {16, 32, 256}, {16, 128, 128}, {8, 64, 256}, {16, 256, 64}},
     .most_m = 64},
    {.text = "tiled", .tiles = {{32, 64, 32}, {64, 64, 64}, {64, 64, 32}, {64, 128, 32}, {128, 32, 64}}, .most_m = 600},
};

// With tiles that also leave registers for adapters. The last two are those that every target has.
static const main_loop fused_loops[] = {
    {.text = "hopper,swap=0,schedule=cooperative,cluster=1x1",
     .tiles = {{64, 64, 64}, {128, 48, 64}, {128, 96, 64}, {64, 80, 64}, {64, 96, 128}},
     .most_m = 400},
    {.text = "hopper,swap=1,schedule=cooperative,cluster=1x1",
     .tiles = {{16, 64, 128}, {48, 128, 64}, {8, 64, 256}, {112, 128, 64}, {24, 64, 128}},
     .most_m = 300},
    {.text = "hopper,swap=0,schedule=ping-pong,cluster=2x1",
     .tiles = {{64, 64, 64}, {64, 32, 64}, {64, 96, 64}, {64, 48, 128}, {64, 80, 64}},
     .most_m = 400,
     .needs_many_tiles = true,
     .multicasts = true},
    {.text = "hopper,swap=1,schedule=ping-pong,cluster=1x2",
     .tiles = {{32, 64, 64}, {64, 64, 64}, {96, 64, 64}, {64, 64, 128}, {16, 128, 128}},
     .most_m = 300,
     .needs_many_tiles = true,
     .multicasts = true},
    {.text = "skinny",
     .tiles = {{8, 16, 256}, {16, 16, 256}, {16, 32, 256}, {8, 128, 128}, {8, 16, 512}},
     .most_m = 64},
    {.text = "tiled", .tiles = {{32, 64, 32}, {64, 64, 64}, {64, 64, 32}, {32, 64, 64}, {128, 32, 64}}, .most_m = 400},
};

// Those that multiply an adapter's `down` themselves, and then those that take its `up` as further steps of k.
static const main_loop one_adapter_loops[] = {
    {.text = "hopper,swap=0,fuse=1,schedule=cooperative,cluster=1x1",
     .tiles = {{16, 64, 128}, {128, 48, 64}, {128, 192, 64}, {32, 24, 64}, {64, 96, 128}},
     .most_m = 400},
    {.text = "hopper,swap=0,fuse=1,schedule=ping-pong,cluster=2x1",
     .tiles = {{64, 64, 64}, {64, 32, 64}, {64, 96, 64}, {64, 48, 128}, {64, 80, 64}},
     .most_m = 400,
     .needs_many_tiles = true,
     .multicasts = true},
    {.text = "hopper,swap=0,fuse=1,schedule=cooperative,cluster=1x2",
     .tiles = {{64, 64, 64}, {128, 32, 64}, {128, 128, 64}, {64, 48, 128}, {64, 80, 64}},
     .most_m = 400,
     .multicasts = true},
    {.text = "hopper,swap=0,fuse=0,schedule=cooperative,cluster=2x1",
     .tiles = {{64, 64, 64}, {128, 32, 64}, {128, 256, 64}, {64, 48, 128}, {192, 80, 64}},
     .most_m = 400,
     .multicasts = true},
    {.text = "hopper,swap=1,schedule=cooperative,cluster=1x1",
     .tiles = {{16, 64, 128}, {48, 128, 64}, {8, 64, 256}, {64, 128, 64}, {24, 64, 128}},
     .most_m = 300},
};

// With tiles that leave registers for sums in f64. The last two are those that every target has.
static const main_loop wide_loops[] = {
    {.text = "hopper,swap=0,schedule=cooperative,cluster=1x1",
     .tiles = {{64, 64, 64}, {128, 48, 64}, {128, 64, 64}, {64, 32, 128}, {64, 64, 128}},
     .most_m = 400},
    {.text = "hopper,swap=1,schedule=cooperative,cluster=1x2",
     .tiles = {{32, 64, 64}, {64, 64, 64}, {48, 128, 64}, {16, 64, 128}, {64, 128, 64}},
     .most_m = 300,
     .multicasts = true},
    {.text = "skinny",
     .tiles = {{8, 16, 256}, {16, 16, 256}, {16, 32, 256}, {8, 128, 128}, {32, 16, 256}},
     .most_m = 64},
    {.text = "tiled", .tiles = {{32, 64, 64}, {64, 64, 64}, {32, 32, 64}, {64, 32, 64}, {128, 32, 64}}, .most_m = 400},
};

typedef struct scheduler {
    const char *name, *reduce;
    bool one_tile_each;
    int crowded_layouts; // how many of the four get more tiles than the GPU has SMs
} scheduler;

static const scheduler schedulers[] = {
    {"data-parallel", NULL, true, 1}, {"persistent", NULL, false, 3}, {"split-k", "cluster", true, 1},
    {"split-k", "last", true, 1},     {"split-k", "wave", true, 1},   {"stream-k", "last", false, 2},
    {"stream-k", "wave", false, 2},   {"hybrid", "last", false, 3},   {"split-tail", "last", false, 3},
    {"split-tail", "wave", false, 3},
};

int gpu_plain_case_count(void) {
    return (int)(GJ_COUNT(loops) * GJ_COUNT(schedulers)) * LAYOUTS;
}

int gpu_round_case_count(void) {
    return (int)GJ_COUNT(quantised_loops) * format_count();
}

int gpu_first_fused_case(void) {
    return gpu_plain_case_count() + ROUNDS * gpu_round_case_count();
}

int gpu_fused_loop_count(void) {
    return (int)GJ_COUNT(fused_loops);
}

int gpu_first_wide_case(void) {
    return gpu_first_fused_case() + fusion_kind_count() * gpu_fused_loop_count();
}

int gpu_wide_loop_count(void) {
    return (int)GJ_COUNT(wide_loops);
}

int gpu_wide_row_count(void) {
    return (int)GJ_COUNT(schedulers) + 1;
}

int gpu_first_one_adapter_case(void) {
    return gpu_first_wide_case() + PRECISIONS * gpu_wide_row_count() * gpu_wide_loop_count();
}

int gpu_case_count(void) {
    return gpu_first_one_adapter_case() + (int)(GJ_COUNT(one_adapter_loops) * GJ_COUNT(schedulers));
}

static void draw_scheduler(const main_loop *loop, const scheduler *s, test_random *random, gpu_case *drawn) {
    static const char *const clusters[] = {"2x1", "1x2", "2x1", "1x2", "2x2"};
    char *text = drawn->variant;
    size_t size = sizeof drawn->variant;
    if (loop->multicasts && !strstr(text, "cluster=")) {
        bool ping_pong = !s->one_tile_each && random_one_in(random, 2);
        gj_append(text, size, ",schedule=%s", ping_pong ? "ping-pong" : "cooperative");
        gj_append(text, size, ",swap=%d", random_between(random, 0, 1));
        gj_append(text, size, ",cluster=%s", RANDOM_ITEM(random, clusters));
    }
    gj_append(text, size, ",scheduler=%s", s->name);
    if (s->reduce)
        gj_append(text, size, ",reduce=%s", s->reduce);
    if (s->reduce && s->one_tile_each)
        gj_append(text, size, ",split=%d", random_between(random, 2, strcmp(s->reduce, "cluster") == 0 ? 8 : 11));
    if (strcmp(s->name, "hybrid") == 0)
        gj_append(text, size, ",waves=%d", random_between(random, 0, 1));
    if (strcmp(s->name, "split-tail") == 0)
        gj_append(text, size, ",slack=%d", random_one_in(random, 4));
}

// From just over one wave of tiles to three.
static void draw_crowded_shape(const main_loop *loop, tile t, int sms, test_random *random, test_spec *spec) {
    int64_t tiles = gj_ceil_div(random_between(random, sms + 1, 3 * sms), spec->batch);
    int64_t tiles_m = random_between(random, 1, (int)gj_min(2 * loop->most_m / t.m, 16));
    spec->m = tiles_m * t.m - random_between(random, 0, t.m - 1);
    spec->n = gj_ceil_div(tiles, tiles_m) * t.n - random_between(random, 0, t.n - 1);
}

static void draw_shape(const main_loop *loop, test_random *random, test_spec *spec) {
    spec->m = random_between(random, 1, random_one_in(random, 5) ? 9 : loop->most_m);
    spec->n = random_between(random, 1, random_one_in(random, 8) ? 9 : 700);
}

static void draw_depth(test_random *random, test_spec *spec) {
    double elements = (double)((spec->m + spec->n) * spec->batch);
    double affordable = fmin(MOST_MULTIPLY_ADDS / (double)(spec->m * spec->n * spec->batch), MOST_ELEMENTS / elements);
    int deepest = (int)fmin(fmax(affordable, 200), 3000);
    spec->k = random_one_in(random, 8) ? random_between(random, 1, 70) : random_between(random, deepest / 3, deepest);
}

static void draw_operands(int layout, bool must_be_aligned, test_random *random, test_spec *spec) {
    test_storage *a = &spec->matrix[TEST_A], *b = &spec->matrix[TEST_B];
    a->dtype = b->dtype = random_one_in(random, 2) ? GEMM_JIT_F16 : GEMM_JIT_BF16;
    a->transposed = layout / 2;
    b->transposed = layout % 2;
    a->broadcast = random_one_in(random, 5);
    b->broadcast = random_one_in(random, 3);
    a->constant = random_one_in(random, 5);
    b->constant = random_one_in(random, 2);
    spec_draw_epilogue(spec, random);
    spec_draw_placement(spec, random, !random_one_in(random, 3) || must_be_aligned);
    if (random_one_in(random, 3)) {
        spec->m = gj_round_up(spec->m, 8);
        spec->n = gj_round_up(spec->n, 8);
        spec->k = gj_round_up(spec->k, 8);
    }
}

static bool go_together(const main_loop *loop, const scheduler *s) {
    bool reduces_in_cluster = s->reduce && strcmp(s->reduce, "cluster") == 0;
    return !(loop->needs_many_tiles && s->one_tile_each) && !(loop->multicasts && reduces_in_cluster);
}

typedef struct draw {
    const main_loop *loop;
    const scheduler *scheduler;
    int layout, sms;
    bool crowded;
} draw;

static void draw_case(draw d, test_random *random, gpu_case *drawn) {
    const main_loop *loop = d.loop;
    test_spec *spec = &drawn->spec;
    *spec = (test_spec){.batch = 1, .seed = random_bits(random)};
    snprintf(drawn->variant, sizeof drawn->variant, "%s", loop->text);
    draw_scheduler(loop, d.scheduler, random, drawn);

    // Where the number of tiles does not matter, the cost model sometimes chooses, so that its favourites run too.
    tile t = loop->tiles[random_between(random, 0, (d.crowded ? SMALL_TILES : TILES) - 1)];
    if (drawn->precision == PRECISION_F64 || (drawn->format >= 0 && format_is_packed(drawn->format)))
        t.k = (int)gj_max(t.k, 64); // which they need
    if (drawn->precision && strstr(loop->text, "hopper"))
        t.m = (int)gj_round_up(t.m, 16); // which its warps need, to multiply by themselves
    if (d.crowded || loop->multicasts || !random_one_in(random, 3))
        gj_append(drawn->variant, sizeof drawn->variant, ",tile=%dx%dx%d", t.m, t.n, t.k);

    if (drawn->fusion < 0 && random_one_in(random, 4))
        spec->batch = random_between(random, 2, 5);
    if (d.crowded)
        draw_crowded_shape(loop, t, d.sms, random, spec);
    else
        draw_shape(loop, random, spec);
    draw_depth(random, spec);
    // Unaligned vectors wait in registers, of which skinny's wide tiles would need too many.
    draw_operands(d.layout, strstr(loop->text, "skinny") && t.n > 64, random, spec);
    if (drawn->fusion >= 0) {
        fusion_kind_apply(drawn->fusion, random, spec);
        return;
    }
    if (drawn->format >= 0)
        format_apply(drawn->format, random, spec);
    if (drawn->precision)
        precision_apply(drawn->precision, random, spec);
    if (random_one_in(random, 4))
        *spec = spec_mirrored(*spec);
}

static bool draw_with_any_scheduler(const main_loop *loop, int sms, test_random *random, gpu_case *drawn) {
    if (drawn->format >= 0 && format_is_packed(drawn->format) && strstr(loop->text, "swap=0"))
        return false;
    const scheduler *s;
    do
        s = &RANDOM_ITEM(random, schedulers);
    while (!go_together(loop, s));
    int layout = random_between(random, 0, LAYOUTS - 1);
    draw_case((draw){loop, s, layout, sms, random_between(random, 1, LAYOUTS) < s->crowded_layouts}, random, drawn);
    return true;
}

static bool draw_quantised(int number, int sms, test_random *random, gpu_case *drawn) {
    drawn->format = number / (int)GJ_COUNT(quantised_loops) % format_count();
    return draw_with_any_scheduler(&quantised_loops[(size_t)number % GJ_COUNT(quantised_loops)], sms, random, drawn);
}

static bool draw_fused(int number, int sms, test_random *random, gpu_case *drawn) {
    drawn->fusion = number / gpu_fused_loop_count();
    drawn->format = fusion_kind_format(drawn->fusion);
    drawn->precision = fusion_kind_precision(drawn->fusion);
    bool exists = draw_with_any_scheduler(&fused_loops[number % gpu_fused_loop_count()], sms, random, drawn);
    test_storage *a = &drawn->spec.matrix[TEST_A];
    bool is_copied = element_size(a->dtype) != 2 || drawn->spec.scale[TEST_A].per;
    if (drawn->spec.groups.count && !is_copied && strstr(drawn->variant, "hopper"))
        a->transposed = false; // which that loop refuses
    return exists;
}

static bool draw_wide(int number, int sms, test_random *random, gpu_case *drawn) {
    int column = number % gpu_wide_loop_count(), line = number / gpu_wide_loop_count();
    int row = line % gpu_wide_row_count();
    bool has_no_k = row == (int)GJ_COUNT(schedulers);
    const main_loop *loop = &wide_loops[column];
    const scheduler *s = &schedulers[has_no_k ? 0 : row];
    if (!go_together(loop, s) || (has_no_k && strstr(loop->text, "hopper")))
        return false;
    drawn->precision = (precision)(PRECISION_F32 + line / gpu_wide_row_count());
    bool crowded = random_between(random, 1, LAYOUTS) < s->crowded_layouts;
    draw_case((draw){loop, s, (line + column) % LAYOUTS, sms, crowded}, random, drawn);
    if (has_no_k) {
        drawn->spec.k = 0;
        drawn->spec.beta = -0.37;
        drawn->spec.matrix[TEST_C].dtype = drawn->spec.matrix[TEST_D].dtype;
    }
    return true;
}

static bool draw_one_adapter(int number, int sms, test_random *random, gpu_case *drawn) {
    enum {
        B_BY_CHANNELS = 1,
        A_TRANSPOSED = 2
    };
    const main_loop *loop = &one_adapter_loops[(size_t)number / GJ_COUNT(schedulers)];
    const scheduler *s = &schedulers[(size_t)number % GJ_COUNT(schedulers)];
    bool fuses = strstr(loop->text, "fuse=1");
    if (!go_together(loop, s) || (fuses && s->reduce && strcmp(s->reduce, "wave") == 0))
        return false;
    drawn->fusion = 0; // one aligned adapter
    int layout = B_BY_CHANNELS + (fuses && loop->multicasts && random_one_in(random, 3) ? A_TRANSPOSED : 0);
    draw_case((draw){loop, s, layout, sms, random_between(random, 1, LAYOUTS) < s->crowded_layouts}, random, drawn);
    drawn->spec.lora.rank = 8 * (fuses ? 1 + number % 5 : 1 + number % 6 * 3);
    return true;
}

bool gpu_case_draw(int number, uint64_t seed, int sms, gpu_case *drawn) {
    test_random random = {seed << 32 | (uint64_t)number};
    *drawn = (gpu_case){.format = -1, .fusion = -1};
    if (number >= gpu_first_one_adapter_case())
        return draw_one_adapter(number - gpu_first_one_adapter_case(), sms, &random, drawn);
    if (number >= gpu_first_wide_case())
        return draw_wide(number - gpu_first_wide_case(), sms, &random, drawn);
    if (number >= gpu_first_fused_case())
        return draw_fused(number - gpu_first_fused_case(), sms, &random, drawn);
    if (number >= gpu_plain_case_count())
        return draw_quantised(number - gpu_plain_case_count(), sms, &random, drawn);
    int layout = number % LAYOUTS, pair = number / LAYOUTS;
    const scheduler *s = &schedulers[(size_t)pair % GJ_COUNT(schedulers)];
    const main_loop *loop = &loops[(size_t)pair / GJ_COUNT(schedulers)];
    if (!go_together(loop, s))
        return false;
    draw_case((draw){loop, s, layout, sms, (layout + pair) % LAYOUTS < s->crowded_layouts}, &random, drawn);
    return true;
}

// skinny needs a matrix instruction.
static bool loop_has_precision(const gpu_case *drawn, const char *target) {
    if (!drawn->precision || (drawn->spec.math && drawn->spec.has_tf32) || !strstr(drawn->variant, "skinny"))
        return true;
    if (strncmp(target, "gfx9", strlen("gfx9")) == 0)
        return true;
    return drawn->precision == PRECISION_F64 && (strcmp(target, "sm_80") == 0 || strcmp(target, "sm_90a") == 0);
}

bool gpu_case_suits(gpu_case *drawn, const char *target) {
    bool fp8 = element_is_fp8(drawn->spec.matrix[TEST_A].dtype) || element_is_fp8(drawn->spec.matrix[TEST_B].dtype);
    long sm = target[0] == 's' ? strtol(target + strlen("sm_"), NULL, 10) : 0;
    drawn->spec.coarse_fp8_sums = fp8 && sm >= 89;
    drawn->spec.has_tf32 = sm > 0;
    drawn->spec.tf32_ties_to_even = sm >= 90;
    if (!loop_has_precision(drawn, target))
        return false;
    return drawn->format < 0 || !format_is_fnuz(drawn->format) || strcmp(target, "gfx942") == 0;
}
