// A user's program, written for this release. It calls every function, and checks results that are exact in f32.
#define _POSIX_C_SOURCE 200809L
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <gemm_jit.h>

#define CHECK(condition) check(condition, #condition, __LINE__)
#define OK(call) CHECK((call) == GEMM_JIT_OK)

_Static_assert(GEMM_JIT_MAX_RANK >= 256 && GEMM_JIT_MAX_SEGMENTS >= 8, "limits may only rise");

enum {
    M = 4,
    N = 8,
    K = 32,
    RANK = 2,
    PLANES = 2
};

// A and B are stored as in a linear layer.
static _Alignas(16) float a[PLANES][M][K], b[PLANES][N][K], c[M][N], d[PLANES][M][N], bias[N];
static gemm_jit_options options = GEMM_JIT_OPTIONS_INIT;
static gemm_jit_context *context;

static void check(int holds, const char *condition, int line) {
    if (!holds) {
        fprintf(stderr, "line %d: %s does not hold. The last error: %s\n", line, condition, gemm_jit_last_error());
        exit(EXIT_FAILURE);
    }
}

static void fill(void *floats, size_t bytes) {
    static unsigned state = 1;
    for (size_t i = 0; i < bytes / sizeof(float); i++) {
        state = state * 1103515245 + 12345;
        ((float *)floats)[i] = (float)(state >> 16 & 7) - 3;
    }
}

static float dot(const float *x, const float *y) {
    float sum = 0;
    for (int step = 0; step < K; step++)
        sum += x[step] * y[step];
    return sum;
}

static gemm_jit_matrix f32(const void *data) {
    return (gemm_jit_matrix){.data = data, .dtype = GEMM_JIT_F32};
}

static gemm_jit_args plain_args(void) {
    gemm_jit_args args = GEMM_JIT_ARGS_INIT;
    args.m = M, args.n = N, args.k = K;
    args.a = f32(a), args.b = f32(b), args.d = f32(d);
    args.b.transposed = 1;
    args.b.flags = GEMM_JIT_CONSTANT;
    fill(d, sizeof d);
    return args;
}

#define FOR_EACH_ELEMENT                                                                                               \
    for (int i = 0; i < M; i++)                                                                                        \
        for (int j = 0; j < N; j++)

static void check_plain_result(void) {
    FOR_EACH_ELEMENT CHECK(d[0][i][j] == dot(a[0][i], b[0][j]));
}

static void count_message(void *count, gemm_jit_log_level level, const char *message) {
    *(int *)count += level == GEMM_JIT_LOG_INFO && *message;
}

static void count_miss(void *total, const char *problem, int64_t count) {
    if (strncmp(problem, "4x8x32 ", strlen("4x8x32 ")) == 0 && strstr(problem, "--constant b"))
        *(int64_t *)total += count;
}

static void use_modes_and_queries(void) {
    gemm_jit_args args = plain_args();
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    CHECK(gemm_jit_query(context, &args, &info) == GEMM_JIT_NOT_TUNED);
    OK(gemm_jit_warm_up(context, &args, M, M));
    OK(gemm_jit(context, &args));
    check_plain_result();
    OK(gemm_jit_query(context, &args, &info));
    CHECK(info.origin == GEMM_JIT_ORIGIN_PREDICTED && strncmp(info.variant, "cpu", 3) == 0 && *info.device);

    int64_t misses = 0;
    size_t bound = SIZE_MAX;
    OK(gemm_jit_list_misses(context, count_miss, &misses));
    CHECK(misses == 1);
    OK(gemm_jit_workspace_bound(context, &args, M, M, &bound));
    CHECK(bound >= info.workspace_size && bound < SIZE_MAX);
    OK(gemm_jit_retune(context, &args));
    OK(gemm_jit_query(context, &args, &info));
    CHECK(info.origin == GEMM_JIT_ORIGIN_TUNED && info.provisional);

    // A later library, whose struct is longer, must still write only this much.
    struct {
        gemm_jit_stats stats;
        uint64_t behind;
    } guarded = {GEMM_JIT_STATS_INIT, 7};
    OK(gemm_jit_get_stats(context, &guarded.stats));
    CHECK(guarded.stats.tunings == 1 && guarded.stats.misses == 1 && guarded.stats.compiles > 0);
    CHECK(guarded.stats.cache_hits > 0 && guarded.behind == 7);
}

static void use_epilogue_and_batch(void) {
    gemm_jit_args args = plain_args();
    args.alpha = 2, args.beta = -0.5, args.c = f32(c), args.bias = f32(bias), args.activation = "relu";
    args.batch = PLANES, args.a.batch_stride = M * K, args.d.batch_stride = M * N;
    OK(gemm_jit(context, &args));
    for (int plane = 0; plane < PLANES; plane++)
        FOR_EACH_ELEMENT {
            float sum = 2 * dot(a[plane][i], b[0][j]) - c[i][j] / 2 + bias[j];
            CHECK(d[plane][i][j] == (sum > 0 ? sum : 0));
        }
}

static void use_default_context_by_columns(void) {
    gemm_jit_args args = plain_args();
    args.column_major = 1, args.m = N, args.n = M;
    args.a = args.b, args.b = f32(a);
    args.a.ld = args.b.ld = K;
    args.backend = GEMM_JIT_BACKEND_CPU, args.math = GEMM_JIT_MATH_TF32, args.batch_invariant = 1;
    CHECK(setenv("GEMM_JIT_DB", ":memory:", 1) == 0 && setenv("GEMM_JIT_MODE", "predict", 1) == 0);
    OK(gemm_jit(NULL, &args));
    check_plain_result();
}

static void use_scales(void) {
    static _Alignas(16) int8_t a_i8[M][K], b_i8[N][K];
    const float of_a[M] = {1, 2, 0.5f, 4}, of_b[] = {2, 0.25f};
    for (int step = 0; step < K; step++)
        FOR_EACH_ELEMENT a_i8[i][step] = (int8_t)a[0][i][step], b_i8[j][step] = (int8_t)b[0][j][step];
    gemm_jit_args args = plain_args();
    args.a.data = a_i8, args.b.data = b_i8, args.a.dtype = args.b.dtype = GEMM_JIT_I8;
    args.a_scale = (gemm_jit_scale){.data = of_a, .per = GEMM_JIT_PER_CHANNEL, .count = M};
    args.b_scale =
        (gemm_jit_scale){.data = of_b, .per = GEMM_JIT_PER_SEGMENT, .count = 2, .segment_ends = (int64_t[]){3, N}};
    OK(gemm_jit(context, &args));
    FOR_EACH_ELEMENT CHECK(d[0][i][j] == dot(a[0][i], b[0][j]) * of_a[i] * of_b[j >= 3]);
}

static void use_packed_weights(void) {
    static _Alignas(16) uint16_t a_bf16[M][K];
    static _Alignas(16) uint8_t values[N][K / 2], zero_points[N], memory[1 << 15];
    const float scales[N] = {1, 2, 1, 0.5f, 1, 4, 1, 1};
    memset(zero_points, 3, sizeof zero_points);
    for (int step = 0; step < K; step++)
        FOR_EACH_ELEMENT {
            uint32_t bits;
            memcpy(&bits, &a[0][i][step], sizeof bits);
            a_bf16[i][step] = bits >> 16;
            values[j][step / 2] |= (int)(b[0][j][step] + 3) << step % 2 * 4;
        }
    gemm_jit_weights weights = GEMM_JIT_WEIGHTS_INIT;
    weights.n = N, weights.k = K, weights.group_size = K, weights.groups = 1, weights.layout = GEMM_JIT_WEIGHTS_PLAIN;
    weights.dtype = GEMM_JIT_U4, weights.a_dtype = GEMM_JIT_BF16, weights.scale_dtype = GEMM_JIT_F32;
    weights.values = values, weights.scales = scales, weights.zero_points = zero_points;
    size_t size;
    OK(gemm_jit_packed_size(&weights, &size));
    CHECK(size <= sizeof memory);
    gemm_jit_args args = plain_args();
    args.a = (gemm_jit_matrix){.data = a_bf16, .dtype = GEMM_JIT_BF16};
    OK(gemm_jit_pack(context, &weights, memory, size, NULL, &args.b));
    OK(gemm_jit(context, &args));
    FOR_EACH_ELEMENT CHECK(d[0][i][j] == dot(a[0][i], b[0][j]) * scales[j]);
}

static void *lend(void *memory, size_t size) {
    return *(void **)memory = aligned_alloc(256, (size + 255) / 256 * 256);
}

static void use_lora(void) {
    static _Alignas(16) float down[PLANES][RANK][K], up[PLANES][N][RANK];
    const int32_t ids[M] = {1, -1, 0, 1};
    void *lent = NULL;
    fill(down, sizeof down);
    fill(up, sizeof up);
    gemm_jit_args args = plain_args();
    args.lora = (gemm_jit_lora){.rank = RANK, .scale = 0.5, .down = f32(down), .up = f32(up), .slots = PLANES};
    args.lora.ids = ids, args.lora.down.batch_stride = RANK * K, args.lora.up.batch_stride = N * RANK;
    args.allocate = lend, args.allocate_user = &lent;
    OK(gemm_jit(context, &args));
    CHECK(lent != NULL);
    free(lent);
    FOR_EACH_ELEMENT {
        float sum = dot(a[0][i], b[0][j]);
        for (int r = 0; r < RANK && ids[i] >= 0; r++)
            sum += dot(a[0][i], down[ids[i]][r]) / 2 * up[ids[i]][j][r];
        CHECK(d[0][i][j] == sum);
    }
}

static void use_groups_and_gating(void) {
    gemm_jit_args args = plain_args();
    args.groups = PLANES, args.group_ends = (int32_t[]){1, M}, args.b.batch_stride = N * K;
    args.gating = GEMM_JIT_GATED_PAIRS, args.activation = "relu", args.d.ld = N;
    OK(gemm_jit(context, &args));
    for (int i = 0; i < M; i++)
        for (int j = 0; j < N / 2; j++) {
            float gate = dot(a[0][i], b[i >= 1][2 * j]);
            CHECK(d[0][i][j] == (gate > 0 ? gate : 0) * dot(a[0][i], b[i >= 1][2 * j + 1]));
        }
}

static void use_device_group(void) {
    gemm_jit_device_group_options wishes = GEMM_JIT_DEVICE_GROUP_OPTIONS_INIT;
    wishes.options = &options, wishes.devices = (int32_t[]){0}, wishes.device_count = 1, wishes.unbound = 1;
    gemm_jit_device_group *group;
    gemm_jit_args args = plain_args();
    uint64_t ticket;
    OK(gemm_jit_device_group_create(&wishes, &group));
    OK(gemm_jit_device_group_replicate(group, b, sizeof b));
    OK(gemm_jit_device_group_submit(group, &args, &ticket));
    OK(gemm_jit_device_group_wait(group, ticket));
    check_plain_result();
    OK(gemm_jit_device_group_forget(group, b));
    args = plain_args();
    OK(gemm_jit_device_group_multiply(group, &args));
    check_plain_result();
    gemm_jit_member_info member = GEMM_JIT_MEMBER_INFO_INIT;
    OK(gemm_jit_device_group_query(group, 0, &member));
    CHECK(ticket == 1 && member.rows == 2 * M && !member.failed && member.processor == -1);
    gemm_jit_device_group_destroy(group);
}

static void count_device(void *count, const gemm_jit_device_info *device) {
    *(int *)count += device->device == 0 && *device->name && device->upload > 0;
}

static void count_link(void *count, const gemm_jit_link_info *link) {
    *(int *)count += link->from == 0 && link->to == 0 && link->state == GEMM_JIT_LINK_UNVERIFIED && *link->cause;
}

static void use_topology(void) {
    int count = 0;
    gemm_jit_topology_request request = GEMM_JIT_TOPOLOGY_REQUEST_INIT;
    request.options = &options, request.visit_device = count_device, request.visit_link = count_link;
    request.user = &count;
    OK(gemm_jit_topology(&request));
    CHECK(count == 2);
}

static void be_refused(void) {
    gemm_jit_args args = plain_args();
    args.a.ld = K - 1;
    CHECK(gemm_jit(context, &args) == GEMM_JIT_INVALID_ARGUMENT && strstr(gemm_jit_last_error(), "ld"));
    CHECK(gemm_jit_register_table("no table", 8) == GEMM_JIT_DATABASE_ERROR);

    gemm_jit_context *other;
    CHECK(setenv("GEMM_JIT_TOTAL_BUDGET", "nonsense", 1) == 0);
    CHECK(gemm_jit_context_create(&options, &other) == GEMM_JIT_INVALID_ARGUMENT);
    CHECK(unsetenv("GEMM_JIT_TOTAL_BUDGET") == 0);

    // With no NCCL here, the library can only say that it has looked for the one named.
    gemm_jit_communicator_options wishes = GEMM_JIT_COMMUNICATOR_OPTIONS_INIT;
    gemm_jit_communicator *communicator;
    wishes.options = &options, wishes.nccl = &wishes;
    CHECK(setenv("GEMM_JIT_NCCL", "libnamed.so", 1) == 0);
    CHECK(gemm_jit_communicator_create(&wishes, &communicator) == GEMM_JIT_INVALID_ARGUMENT);
    CHECK(strstr(gemm_jit_last_error(), "libnamed.so") != NULL);
    args = plain_args();
    CHECK(gemm_jit_communicator_warm_up(NULL, GEMM_JIT_ALL_GATHER, &args) == GEMM_JIT_INVALID_ARGUMENT);
    CHECK(gemm_jit_communicator_multiply(NULL, GEMM_JIT_ALL_REDUCE, &args) == GEMM_JIT_INVALID_ARGUMENT);
    gemm_jit_communicator_destroy(NULL);
}

int main(void) {
    fill(a, sizeof a), fill(b, sizeof b), fill(c, sizeof c), fill(bias, sizeof bias);
    static int messages;
    options.backend = GEMM_JIT_BACKEND_CPU, options.mode = GEMM_JIT_MODE_PREDICT, options.threads = 2;
    options.budget = 0.01, options.database = ":memory:", options.tables = options.templates = "";
    options.log = count_message, options.log_user = &messages;
    OK(gemm_jit_context_create(&options, &context));
    use_modes_and_queries();
    use_epilogue_and_batch();
    use_default_context_by_columns();
    use_scales();
    use_packed_weights();
    use_lora();
    use_groups_and_gating();
    use_device_group();
    use_topology();
    be_refused();
    gemm_jit_context_destroy(context);
    CHECK(messages > 0);
    printf("Built with the header of %s, and run with the library of %s\n", GEMM_JIT_VERSION, gemm_jit_version());
    return EXIT_SUCCESS;
}
