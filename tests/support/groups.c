#include "tests/support/groups.h"

#include "tests/support/formats.h"

gemm_jit_device_group *group_open(gemm_jit_options options, const int32_t *devices, int count) {
    gemm_jit_device_group_options wanted = GEMM_JIT_DEVICE_GROUP_OPTIONS_INIT;
    if (!options.log_user) // the tests' shared log is for one thread
        options.log = NULL;
    wanted.options = &options;
    wanted.devices = devices;
    wanted.device_count = count;
    wanted.chunk_rows = 128;
    gemm_jit_device_group *group;
    assert_ok(gemm_jit_device_group_create(&wanted, &group));
    return group;
}

gemm_jit_member_info group_member(gemm_jit_device_group *group, int member) {
    gemm_jit_member_info info = GEMM_JIT_MEMBER_INFO_INIT;
    assert_ok(gemm_jit_device_group_query(group, member, &info));
    return info;
}

enum {
    UNALIGNED_IN_PLACE,
    TRANSPOSED_BATCH,
    BY_COLUMNS,
    ROW_SCALES,
    BLOCK_SCALES,
    TRANSPOSED_BLOCK_SCALES,
    PACKED_WITH_ADAPTERS,
    KINDS
};

int group_kind_count(void) {
    return KINDS;
}

static void scale_fp8(test_spec *spec, test_scale of_a) {
    spec->matrix[TEST_A].dtype = spec->matrix[TEST_B].dtype = GEMM_JIT_E4M3;
    spec->scale[TEST_A] = of_a;
    spec->scale[TEST_B].per = of_a.per == GEMM_JIT_PER_CHANNEL ? GEMM_JIT_PER_TENSOR : GEMM_JIT_PER_128X128;
}

test_spec group_kind(int kind) {
    test_spec spec = spec_plain(5 * 128 + 100, 40, 256, GEMM_JIT_BF16);
    test_random random = {(uint64_t)kind};
    if (kind <= BY_COLUMNS) {
        spec.k = 75, spec.beta = -0.5, spec.activation = "relu";
        spec.matrix[TEST_C].dtype = spec.matrix[TEST_BIAS].dtype = GEMM_JIT_BF16;
        spec.c_is_d = kind == UNALIGNED_IN_PLACE;
        spec.matrix[TEST_A].transposed = spec.matrix[TEST_C].transposed = kind == TRANSPOSED_BATCH;
        spec.matrix[TEST_BIAS].transposed = kind == TRANSPOSED_BATCH;
        spec.batch = kind == TRANSPOSED_BATCH ? 2 : 1;
        spec_draw_placement(&spec, &random, false);
    } else if (kind == PACKED_WITH_ADAPTERS) {
        format_apply(format_named("u4 groups"), &random, &spec);
        spec.lora = (test_lora){.rank = 8, .slots = 3, .request_rows = 50, .own_scales = true};
        spec.gated = true;
    } else {
        gemm_jit_scaling per[] = {GEMM_JIT_PER_CHANNEL, GEMM_JIT_PER_128X128, GEMM_JIT_PER_1X128};
        scale_fp8(&spec, (test_scale){per[kind - ROW_SCALES], .transposed = kind == TRANSPOSED_BLOCK_SCALES});
    }
    return kind == BY_COLUMNS ? spec_mirrored(spec) : spec;
}
