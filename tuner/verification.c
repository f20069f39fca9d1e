#include "tuner/verification.h"

#include "core/util/integers.h"
#include "tuner/relay.h"

enum {
    SHRINK_ATTEMPTS = 5
};

static gemm_jit_status check_all_are_judged(const gj_verification *verification) {
    gj_operand_set unjudged = gj_operands_present(&verification->normal.problem) & GJ_OUTPUTS;
    for (int i = 0; i < GJ_VERIFICATION_CHECKS; i++)
        unjudged &= ~gj_reference_judged_outputs(&verification->checks[i]);
    if (!unjudged || !verification->normal.problem.epilogue)
        return GEMM_JIT_OK;
    return GJ_INVALID("no kernel for '%s' can be verified, since %s is NaN or overflows on the test data: state the "
                      "ranges of its inputs, and keep acc within the domain of log, sqrt or rsqrt",
                      verification->normal.problem.epilogue->text, gj_operand_table[__builtin_ctzll(unjudged)].name);
}

static gemm_jit_status create_data(const gj_checker *checker, const gj_slices *slices, gj_verification *verification) {
    gj_range range = gj_range_of(slices->integers.m);
    gj_problem largest = gj_problem_key(&slices->integers);
    GJ_TRY(gj_dataset_create(checker, &slices->normal, GJ_NORMAL_DATA, slices->cold_bytes, &verification->normal));
    GJ_TRY(gj_dataset_create(checker, &largest, GJ_INTEGER_DATA, 0, &verification->integers));
    // The factors for integers have few enough bits to keep their results exact.
    GJ_TRY(gj_reference_create(&verification->integers, range.high, -0.75, 1.25, &verification->checks[0]));
    GJ_TRY(gj_reference_create(&verification->integers, range.low, 0.125, -3, &verification->checks[1]));
    GJ_TRY(gj_reference_create(&verification->normal, slices->normal.m, 0.0371, -1.3, &verification->checks[2]));
    return check_all_are_judged(verification);
}

gemm_jit_status gj_verification_create(const gj_checker *checker, const gj_problem *problem, bool timed,
                                       gj_verification *verification) {
    int64_t allowance = 0;
    *verification = (gj_verification){0};
    if (gj_in_background()) {
        GJ_TRY(gj_find_memory_allowance(&allowance));
        allowance = gj_max(allowance, 1);
    }
    gemm_jit_status status = GEMM_JIT_OUT_OF_MEMORY;
    for (int attempt = 0; attempt < SHRINK_ATTEMPTS && status == GEMM_JIT_OUT_OF_MEMORY; attempt++) {
        gj_slices slices = gj_choose_slices(checker->device, problem, timed, allowance, attempt);
        gj_verification_destroy(verification);
        status = create_data(checker, &slices, verification);
    }
    return status;
}

static gemm_jit_status release_all(void *user) {
    gj_verification *verification = user;
    gj_device *device = verification->normal.checker->device;
    for (int i = 0; i < GJ_VERIFICATION_CHECKS; i++)
        gj_reference_destroy(&verification->checks[i]);
    gj_dataset_destroy(&verification->integers);
    gj_dataset_destroy(&verification->normal);
    gj_block_release(device, &verification->block, device->stream);
    return device->backend->synchronize(device->stream); // which hands the memory back to the system
}

void gj_verification_destroy(gj_verification *verification) {
    if (verification->normal.checker)
        gj_release_on_device(verification->normal.checker->device, release_all, verification);
    for (int i = 0; i < GJ_VERIFICATION_CHECKS; i++) { // which that leaves only at the end of the process
        free(verification->checks[i].samples);
        free(verification->checks[i].values);
    }
    *verification = (gj_verification){0};
    gj_unreserve_all_memory();
}

typedef struct check_run {
    gj_verification *verification;
    gj_reference *check;
    const gj_kernel *kernel;
    gj_needs needs;
    gj_verdict *verdict;
} check_run;

static gemm_jit_status queue_check(void *user) {
    const check_run *run = user;
    gj_device *device = run->kernel->device;
    gj_block *block = &run->verification->block;
    GJ_TRY(gj_block_grow(device, block, run->needs, device->stream));
    if (run->needs.scratch_bytes)
        GJ_TRY(
            device->backend->set_bytes(block->memory.scratch, 0xFF, (size_t)run->needs.scratch_bytes, device->stream));
    GJ_TRY(gj_reference_poison(run->check));
    GJ_TRY(gj_kernel_launch(run->kernel, &run->check->problem, &run->check->operands, block->memory, device->stream));
    return gj_reference_inspect(run->check);
}

static gemm_jit_status judge_check(void *user) {
    const check_run *run = user;
    GJ_TRY(gj_reference_read_verdict(run->check, run->verdict));
    if (!run->verdict->right) // its counters may be dirty
        gj_block_release(run->kernel->device, &run->verification->block, run->kernel->device->stream);
    return GEMM_JIT_OK;
}

static gemm_jit_status reserve_block(gj_verification *verification, gj_needs needs) {
    int64_t bytes = (needs.scratch_bytes + needs.counter_bytes) / 4 * 5; // as a block rounds up
    if (bytes > verification->block_reserved) {
        GJ_TRY(gj_reserve_memory(bytes - verification->block_reserved));
        verification->block_reserved = bytes;
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_verification_verify(gj_verification *verification, const gj_kernel *kernel, gj_verdict *verdict) {
    // Counters are not reset between the checks, so a kernel that leaves them dirty fails the next one.
    verdict->right = true;
    for (int i = 0; i < GJ_VERIFICATION_CHECKS && verdict->right; i++) {
        check_run run = {verification, &verification->checks[i], kernel, .verdict = verdict};
        GJ_TRY(gj_kernel_needs(kernel, &run.check->problem, &run.check->operands, &run.needs));
        GJ_TRY(reserve_block(verification, run.needs));
        GJ_TRY(gj_on_device(kernel->device, queue_check, judge_check, &run));
    }
    return GEMM_JIT_OK;
}
