// A missing driver, a missing compiler and a broken template each name the cause, and change neither D (which
// host_multiply() checks) nor the database.
#include <unistd.h>

#include "device/device.h"
#include "tests/support/host.h"

static void assert_harmless_failure(gemm_jit_status status, const char *words) {
    static const gemm_jit_mode modes[] = {GEMM_JIT_MODE_TUNE, GEMM_JIT_MODE_PREDICT};
    for (size_t i = 0; i < GJ_COUNT(modes); i++) {
        gemm_jit_context *context = host_open(modes[i]);
        gj_hash before = sandbox_fingerprint(HOST_DATABASE);
        assert_fails(host_multiply(context, spec_plain(8, 8, 8, GEMM_JIT_F32), NULL), status, words);
        gemm_jit_context_destroy(context);
        assert_string_equal(sandbox_fingerprint(HOST_DATABASE).text, before.text);
    }
}

TEST(a_missing_driver) {
    int count;
    if (gj_cuda_backend.count_devices(&count) != GEMM_JIT_NO_DEVICE)
        skip();
    gemm_jit_context *context;
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    options.backend = GEMM_JIT_BACKEND_CUDA;
    assert_fails(gemm_jit_context_create(&options, &context), GEMM_JIT_NO_DEVICE, "NVIDIA driver");
    assert_null(context);
    assert_int_not_equal(access(options.database, F_OK), 0);

    test_product product = product_create(spec_plain(8, 8, 8, GEMM_JIT_F16));
    product.args.backend = GEMM_JIT_BACKEND_CUDA;
    assert_fails(gemm_jit(NULL, &product.args), GEMM_JIT_NO_DEVICE, "NVIDIA driver");
    assert_true(product_d_is_untouched(&product));
    product_destroy(&product);
}

TEST(a_missing_compiler) {
    setenv("GEMM_JIT_CC", "no-such-compiler", 1);
    assert_harmless_failure(GEMM_JIT_NO_COMPILER, "no-such-compiler");
}

TEST(a_template_with_bad_lua) {
    sandbox_edit_template("loops/cpu.lua", "", "\nlocal = 1\n");
    assert_harmless_failure(GEMM_JIT_TEMPLATE_ERROR, "loops/cpu.lua:2:");
}

TEST(a_template_that_raises_an_error) {
    sandbox_edit_template("loops/cpu.lua", "", "\n\nlocal now = os.time()\n");
    assert_harmless_failure(GEMM_JIT_TEMPLATE_ERROR, "loops/cpu.lua:3:");
}

TEST(a_template_with_an_unknown_name) {
    sandbox_edit_template("loops/cpu.c", "", "\n// ${misspelt}\n");
    assert_harmless_failure(GEMM_JIT_TEMPLATE_ERROR, "loops/cpu.c:2: 'misspelt' is not defined");
}

TEST(a_template_that_does_not_compile) {
    sandbox_edit_template("loops/cpu.c", "", "@ for i = 1, 9 do\n// ${i}\n@ end\nint value = undeclared;\n");
    assert_harmless_failure(GEMM_JIT_TEMPLATE_ERROR, "loops/cpu.c:4:");
}

TEST(a_missing_folder_of_templates) {
    gemm_jit_context *context;
    gemm_jit_options options = host_options(GEMM_JIT_MODE_TUNE);
    test_path absent = sandbox_path("absent");
    options.templates = absent.text;
    assert_fails(gemm_jit_context_create(&options, &context), GEMM_JIT_TEMPLATE_ERROR, absent.text);
    assert_int_not_equal(access(options.database, F_OK), 0);
}

TEST(bad_settings) {
    static const char *const cases[][2] = {
        {"GEMM_JIT_BACKEND", "tpu"},        {"GEMM_JIT_MODE", "eager"},       {"GEMM_JIT_BUDGET", "1,5"},
        {"GEMM_JIT_THREADS", "-2"},         {"GEMM_JIT_TOTAL_BUDGET", "nan"}, {"GEMM_JIT_MODULE_LIMIT", "0"},
        {"GEMM_JIT_PROBLEM_LIMIT", "many"},
    };
    gemm_jit_context *context;
    for (size_t i = 0; i < GJ_COUNT(cases); i++) {
        setenv(cases[i][0], cases[i][1], 1);
        assert_fails(gemm_jit_context_create(NULL, &context), GEMM_JIT_INVALID_ARGUMENT, cases[i][0]);
        assert_contains(gemm_jit_last_error(), cases[i][1]);
        unsetenv(cases[i][0]);
    }
    gemm_jit_options options = host_options((gemm_jit_mode)9);
    assert_fails(gemm_jit_context_create(&options, &context), GEMM_JIT_INVALID_ARGUMENT, "mode is 9");
    options = host_options(GEMM_JIT_MODE_TUNE);
    options.module_limit = -1;
    assert_fails(gemm_jit_context_create(&options, &context), GEMM_JIT_INVALID_ARGUMENT, "module_limit is -1");
    assert_fails(gemm_jit_context_create(NULL, NULL), GEMM_JIT_INVALID_ARGUMENT, "context is NULL");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        SANDBOXED(a_missing_driver),
        SANDBOXED(a_missing_compiler),
        SANDBOXED(a_template_with_bad_lua),
        SANDBOXED(a_template_that_raises_an_error),
        SANDBOXED(a_template_with_an_unknown_name),
        SANDBOXED(a_template_that_does_not_compile),
        SANDBOXED(a_missing_folder_of_templates),
        SANDBOXED(bad_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
