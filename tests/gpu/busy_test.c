// Timings taken while another process uses the GPU are noticed.
#include <signal.h>
#include <unistd.h>

#include "runtime/context.h"
#include "tests/gpu/rig.h"
#include "tests/support/child.h"
#include "tests/support/generate.h"

// The child is forked before this process starts the driver, and waits for a byte.
static int go[2], running[2];
static pid_t blocker;

static void keep_the_gpu_busy(int number) {
    (void)number;
    char byte;
    gpu_rig rig;
    gpu_product *product;
    close(go[1]);
    if (read(go[0], &byte, 1) != 1) // the test has ended, as it does at once with no GPU
        return;
    assert_true(gpu_start(GEMM_JIT_BACKEND_CUDA));
    gemm_jit_options options = gpu_options(NULL);
    options.database = ":memory:";
    assert_ok(rig_open(&rig, options));
    assert_ok(rig_upload(&rig, product_create(spec_plain(2048, 2048, 2048, GEMM_JIT_BF16)), &product));
    assert_ok(gemm_jit(rig.context, &product->args));
    assert_int_equal(write(running[1], "", 1), 1);
    for (;;)
        assert_ok(gemm_jit(rig.context, &product->args));
}

static gj_choice search(gpu_rig *rig) {
    gj_problem problem;
    gj_choice choice;
    // Batch invariance rules out unproven main loops, for want of which any winner would be provisional.
    assert_ok(problem_parse("16x1024x1024 --batch-invariant yes", &problem));
    assert_ok(
        gj_tuner_choose(&rig->context->tuner, &problem, (gj_search_request){.budget = 1, .in_sweep = true}, &choice));
    gj_binary_free(&choice.binary);
    free(choice.recipe);
    return choice;
}

TEST(a_winner_is_final_only_on_an_idle_gpu) {
    gpu_rig rig;
    char byte;
    assert_ok(rig_open(&rig, gpu_options(NULL)));
    assert_false(search(&rig).timing.provisional);

    assert_int_equal(write(go[1], "", 1), 1);
    assert_int_equal(read(running[0], &byte, 1), 1);
    gj_choice disturbed = search(&rig);
    kill(blocker, SIGKILL);
    assert_true(child_was_killed(blocker));
    assert_true(disturbed.device_was_busy);
    assert_true(disturbed.timing.provisional);
    rig_close(&rig);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_winner_is_final_only_on_an_idle_gpu)};
    if (pipe(go) != 0 || pipe(running) != 0)
        return EXIT_FAILURE;
    blocker = child_start(keep_the_gpu_busy, 0);
    close(running[1]);
    return CUDA_RUN_TESTS(tests);
}
