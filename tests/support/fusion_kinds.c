#include "tests/support/fusion_kinds.h"

#include "core/util/integers.h"
#include "tests/support/formats.h"

enum {
    MOST_WEIGHTS = 2 << 20, // of all groups together, which the host draws and widens one by one
    LEAST_K = 130
};

typedef struct kind {
    const char *format;
    test_lora lora;
    test_groups groups;
    precision precision;
    bool gated;
    bool unaligned; // down and up
    bool decodes;   // few rows and a long k, which the first kernel of LoRA cuts up
} kind;

#define MIXED .own_ranks = true, .own_scales = true, .out_of_range = true

static const kind kinds[] = {
    {.lora = {.rank = 16}},
    {.lora = {.rank = 1}, .unaligned = true},
    {.lora = {.rank = 12, .slots = 7, .request_rows = 1, MIXED}, .unaligned = true},
    {.lora = {.rank = 64, .slots = 5, .request_rows = 70, .segments = 3, MIXED}},
    {.lora = {.rank = 256}, .decodes = true},
    {.lora = {.rank = 8, .segments = GEMM_JIT_MAX_SEGMENTS}},
    {"u4 groups", .lora = {.rank = 8, .slots = 3, .request_rows = 40, .out_of_range = true}},
    {"gptq act-order", .lora = {.rank = 16, .slots = 32, .request_rows = 1, .segments = 2, MIXED}, .decodes = true},
    {"e4m3 weights", .lora = {.rank = 12, .segments = 2}, .unaligned = true},
    {"dynamic fp8", .lora = {.rank = 16, .slots = 4, .request_rows = 24, .own_scales = true}},
    {"static fp8", .lora = {.rank = 64}},
    {.groups = {.count = 4}},
    {.groups = {.count = 40, .excess_percent = 30, .out_of_order = true}},
    {"fp8 blocks", .groups = {.count = 6, .excess_percent = -20, .out_of_order = true}},
    {"dynamic fp8", .groups = {.count = 3}},
    {"scaled i8", .groups = {.count = 1, .excess_percent = -40}},
    {"u4 zero points", .groups = {.count = 5, .excess_percent = 30, .out_of_order = true}},
    {"u4 per channel", .groups = {.count = 4, .excess_percent = -20}},
    {.precision = PRECISION_F32,
     .lora = {.rank = 12, .slots = 5, .request_rows = 20, .segments = 2, MIXED},
     .unaligned = true},
    {.precision = PRECISION_3XTF32, .lora = {.rank = 16}},
    {.precision = PRECISION_TF32, .groups = {.count = 4, .excess_percent = -20}},
    {.precision = PRECISION_F64, .groups = {.count = 5, .excess_percent = 30, .out_of_order = true}},
    {.gated = true},
    {"static fp8", .gated = true},
    {"u4 groups", .lora = {.rank = 16, .slots = 3, .request_rows = 40, .segments = 2}, .gated = true},
    {"nf4", .lora = {.rank = 16}},
    {"nvfp4", .lora = {.rank = 8, .slots = 3, .request_rows = 40}, .gated = true},
    {"mxfp4", .groups = {.count = 4, .excess_percent = -20}, .gated = true},
    {.precision = PRECISION_F32, .groups = {.count = 4, .excess_percent = -20}, .gated = true},
    {"fp8 blocks", .groups = {.count = 6, .out_of_order = true}, .gated = true},
    {.precision = PRECISION_3XF16, .lora = {.rank = 16}},
    {.precision = PRECISION_3XF16, .groups = {.count = 4, .excess_percent = -20}, .gated = true},
};

int fusion_kind_count(void) {
    return (int)GJ_COUNT(kinds);
}

int fusion_kind_format(int number) {
    return kinds[number].format ? format_named(kinds[number].format) : -1;
}

precision fusion_kind_precision(int number) {
    return kinds[number].precision;
}

static void add_gating(test_spec *spec) {
    spec->gated = true;
    spec->n = gj_round_up(spec->n, 2);
    spec->c_is_d = false;
    spec->alpha /= 8; // which keeps the product of two sums within the range of D's type
}

static test_storage draw_storage(bool unaligned, test_random *random) {
    if (unaligned)
        return (test_storage){.padding = random_between(random, 0, 3), .offset = random_between(random, 1, 3)};
    return (test_storage){.padding = random_between(random, 0, 1), .ld_multiple = 8};
}

void fusion_kind_apply(int number, test_random *random, test_spec *spec) {
    const kind *chosen = &kinds[number];
    spec->batch = 1;
    spec->groups = chosen->groups;
    spec->lora = chosen->lora;
    spec->lora.down = draw_storage(chosen->unaligned, random);
    spec->lora.up = draw_storage(chosen->unaligned, random);
    if (chosen->decodes) {
        spec->m = random_between(random, 5, 16);
        spec->n = random_between(random, 40, 200);
        spec->k = random_between(random, 2100, 3000);
    }
    if (chosen->groups.count)
        spec->k = gj_min(spec->k, gj_max(MOST_WEIGHTS / (spec->n * chosen->groups.count), LEAST_K));
    if (chosen->format)
        format_apply(fusion_kind_format(number), random, spec);
    if (chosen->precision)
        precision_apply(chosen->precision, random, spec);
    if (chosen->precision && chosen->lora.rank)
        spec->matrix[TEST_A].transposed = false;
    if (chosen->gated)
        add_gating(spec);
    spec->matrix[TEST_B].broadcast = spec->scale[TEST_B].broadcast = false;
}
