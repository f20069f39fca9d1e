// Callers whose CUDA context is not the primary one.
#include "core/util/libraries.h"
#include "core/util/system.h"
#include "tests/gpu/rig.h"

enum {
    GREEN_SMS = 16,
    WITH_DEFAULT_STREAM = 1
};

#define CREATING_FUNCTIONS(F)                                                                                          \
    F(cuDeviceGetDevResource, int, gj_cu_resource *, int)                                                              \
    F(cuDevSmResourceSplitByCount, gj_cu_resource *, unsigned *, const gj_cu_resource *, void *, unsigned, unsigned)   \
    F(cuDevResourceGenerateDesc, void **, gj_cu_resource *, unsigned)                                                  \
    F(cuGreenCtxCreate, void **, void *, int, unsigned)                                                                \
    F(cuGreenCtxDestroy, void *)                                                                                       \
    F(cuGreenCtxStreamCreate, void **, void *, unsigned, int)                                                          \
    F(cuCtxCreate_v2, void **, unsigned, int)                                                                          \
    F(cuCtxDestroy_v2, void *)

static struct driver {
#define DECLARE(name, ...) int (*name)(__VA_ARGS__);
    CREATING_FUNCTIONS(DECLARE)
} driver;

#define assert_call(function, ...) assert_ok(gj_cuda_check(driver.function(__VA_ARGS__), #function))

static void bind_driver(void) {
#define SYMBOL(name, ...) {#name, offsetof(struct driver, name)},
    static const gj_symbol symbols[] = {CREATING_FUNCTIONS(SYMBOL)};
    if (!gj_cuda.has_green_contexts)
        skip();
    void *library = gj_open_library((const char *const[]){"libcuda.so.1", NULL});
    assert_null(gj_bind_symbols(library, symbols, GJ_COUNT(symbols), &driver));
}

static void *create_green_context(void) {
    gj_cu_resource whole, part;
    void *description, *green;
    assert_call(cuDeviceGetDevResource, 0, &whole, GJ_CU_DEV_RESOURCE_TYPE_SM);
    assert_call(cuDevSmResourceSplitByCount, &part, &(unsigned){1}, &whole, NULL, 0, GREEN_SMS);
    assert_call(cuDevResourceGenerateDesc, &description, &part, 1);
    assert_call(cuGreenCtxCreate, &green, description, 0, WITH_DEFAULT_STREAM);
    return green;
}

// A is spoilt until a long queue of other work in the stream has ended, so a product in any other stream is wrong.
static void multiply_behind_other_work(gpu_rig *rig, gpu_product *product, void *stream) {
    enum {
        BUSY_BYTES = 1 << 28,
        BUSY_ROUNDS = 50
    };
    gemm_jit_args args = product->args;
    size_t a_bytes = (size_t)(args.m * args.k) * 2;
    char *busy, *late_a;
    assert_ok(rig_allocate(rig, BUSY_BYTES, &busy));
    assert_ok(rig_allocate(rig, a_bytes, &late_a));
    args.stream = stream;
    assert_ok(gemm_jit(rig->context, &args)); // a first call would wait for the tuner
    assert_ok(GJ_CUDA(cuStreamSynchronize, stream));
    assert_ok(rig_reset_d(rig, product));

    for (int i = 0; i < BUSY_ROUNDS; i++)
        assert_ok(gj_cuda_backend.set_bytes(busy, i, BUSY_BYTES, stream));
    assert_ok(gj_cuda_backend.copy(late_a, args.a.data, a_bytes, stream));
    args.a.data = late_a;
    assert_ok(gemm_jit(rig->context, &args));
    assert_ok(GJ_CUDA(cuStreamSynchronize, stream));
    assert_ok(rig_check(rig, product));
}

// Stream-K has scratch for each CTA that it launches.
static size_t scratch_on(gpu_rig *rig, gemm_jit_args args, void *stream) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    args.stream = stream;
    assert_ok(gemm_jit_query(rig->context, &args, &info));
    return info.workspace_size;
}

// The second green context uses the kernels that were loaded in the first, which is gone by then.
TEST(a_product_is_ordered_in_a_green_context_and_sized_for_it) {
    gpu_rig rig;
    gpu_product *product;
    bind_driver();
    assert_ok(rig_open(&rig, gpu_options("tiled,tile=64x64x64,scheduler=stream-k,ctas=1,reduce=last")));
    assert_ok(rig_upload(&rig, product_create(spec_plain(192, 320, 4096, GEMM_JIT_BF16)), &product));
    assert_ok(rig_run(&rig, product));
    for (int round = 0; round < 2; round++) {
        void *green = create_green_context(), *context, *stream;
        assert_ok(GJ_CUDA(cuCtxFromGreenCtx, &context, green));
        assert_ok(GJ_CUDA(cuCtxPushCurrent_v2, context));
        multiply_behind_other_work(&rig, product, NULL);
        assert_ok(GJ_CUDA(cuCtxPopCurrent_v2, &context));

        assert_call(cuGreenCtxStreamCreate, &stream, green, GJ_CU_STREAM_NON_BLOCKING, 0);
        multiply_behind_other_work(&rig, product, stream);
        assert_true(scratch_on(&rig, product->args, stream) < scratch_on(&rig, product->args, rig.stream) / 2);
        assert_ok(GJ_CUDA(cuStreamDestroy_v2, stream));
        assert_call(cuGreenCtxDestroy, green);
    }
    rig_close(&rig);
}

static void print_warning(void *user, gemm_jit_log_level level, const char *message) {
    (void)user;
    if (level == GEMM_JIT_LOG_WARNING)
        print_error("%s\n", message);
}

static void call_until_predicted(gpu_rig *rig, gpu_product *product, void *stream) {
    gemm_jit_args args = product->args;
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    args.stream = stream;
    for (double limit = gj_now() + 30; info.tier < GEMM_JIT_TIER_PREDICTED; assert_true(gj_now() < limit)) {
        assert_ok(gemm_jit(rig->context, &args));
        assert_ok(gemm_jit_query(rig->context, &args, &info));
    }
    multiply_behind_other_work(rig, product, stream);
}

TEST(the_background_takes_its_steps_in_a_green_context) {
    gpu_rig rig;
    gpu_product *products[2];
    gemm_jit_options options = gpu_options(NULL);
    options.mode = GEMM_JIT_MODE_BACKGROUND;
    options.database = ":memory:";
    options.log = print_warning;
    bind_driver();
    assert_ok(rig_open(&rig, options));
    for (int i = 0; i < 2; i++)
        assert_ok(rig_upload(&rig, product_create(spec_plain(64 << i, 128, 256, GEMM_JIT_BF16)), &products[i]));
    void *green = create_green_context(), *context, *stream;
    assert_ok(GJ_CUDA(cuCtxFromGreenCtx, &context, green));
    assert_ok(GJ_CUDA(cuCtxPushCurrent_v2, context));
    call_until_predicted(&rig, products[0], NULL);
    assert_ok(GJ_CUDA(cuCtxPopCurrent_v2, &context));
    assert_call(cuGreenCtxStreamCreate, &stream, green, GJ_CU_STREAM_NON_BLOCKING, 0);
    call_until_predicted(&rig, products[1], stream);
    assert_ok(GJ_CUDA(cuStreamDestroy_v2, stream));
    assert_call(cuGreenCtxDestroy, green);
    rig_close(&rig);
}

TEST(a_context_of_the_callers_own_is_refused) {
    gpu_rig rig;
    gpu_product *product;
    void *own;
    bind_driver();
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    assert_ok(rig_upload(&rig, product_create(spec_plain(16, 64, 64, GEMM_JIT_BF16)), &product));
    assert_call(cuCtxCreate_v2, &own, 0, 0);
    product->args.stream = NULL;
    assert_fails(gemm_jit(rig.context, &product->args), GEMM_JIT_UNSUPPORTED, "cuCtxCreate");
    assert_call(cuCtxDestroy_v2, own);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_product_is_ordered_in_a_green_context_and_sized_for_it),
        cmocka_unit_test(the_background_takes_its_steps_in_a_green_context),
        cmocka_unit_test(a_context_of_the_callers_own_is_refused),
    };
    return CUDA_RUN_TESTS(tests);
}
