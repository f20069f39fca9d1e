#include "device/rival/rival.h"

#include <stdio.h>
#include <stdlib.h>

#include "device/rival/vendor.h"

static const gj_vendor *vendor_of(const gj_backend *backend) {
    return backend->id == gj_cublaslt.backend    ? &gj_cublaslt
           : backend->id == gj_hipblaslt.backend ? &gj_hipblaslt
                                                 : &gj_blas;
}

gemm_jit_status gj_rival_open(const gj_backend *backend) {
    return vendor_of(backend)->open();
}

const char *gj_rival_name(const gj_backend *backend) {
    return vendor_of(backend)->name();
}

// What no vendor has a call for.
static gemm_jit_status check_kind(const gj_problem *problem) {
    if (gj_problem_is_empty(problem) || problem->k == 0)
        return GJ_RIVAL_LACKS("an empty product is not timed");
    if (problem->rank || problem->groups || problem->gating)
        return GJ_RIVAL_LACKS("it has no call for LoRA, groups or gating");
    if (problem->epilogue)
        return GJ_RIVAL_LACKS("it has no call for an epilogue program");
    if (gj_is_packed(problem))
        return GJ_RIVAL_LACKS("it has no call for packed weights");
    if (problem->microscaling)
        return GJ_RIVAL_LACKS("it is not asked for microscaled products");
    gj_operand_set known = GJ_OF_MAIN_LOOP | GJ_ONLY(GJ_C) | GJ_ONLY(GJ_D) | GJ_ONLY(GJ_BIAS);
    const char *unknown = gj_operand_beside(problem, known);
    return unknown ? GJ_RIVAL_LACKS("it is not asked for %s", unknown) : GEMM_JIT_OK;
}

gemm_jit_status gj_rival_takes(const gj_backend *backend, const gj_problem *problem) {
    GJ_TRY(check_kind(problem));
    return vendor_of(backend)->takes(problem);
}

gemm_jit_status gj_rival_describe(gj_device *device, char *text, size_t size) {
    const gj_vendor *vendor = vendor_of(device->backend);
    char version[96] = "";
    GJ_TRY(vendor->open());
    GJ_TRY(vendor->read_version(device, version, sizeof version));
    snprintf(text, size, "%s%s%s", vendor->name(), *version ? " " : "", version);
    return GEMM_JIT_OK;
}

void gj_rival_match_threads(const gj_device *device) {
    const gj_vendor *vendor = vendor_of(device->backend);
    if (vendor->set_threads && vendor->open() == GEMM_JIT_OK)
        vendor->set_threads(device->machine.sms);
}

gemm_jit_status gj_rival_plan_create(gj_device *device, const gj_problem *problem, const gj_operands *operands,
                                     int most_algorithms, size_t workspace_bytes, gj_rival_plan **made) {
    const gj_vendor *vendor = vendor_of(device->backend);
    *made = NULL;
    GJ_TRY(gj_rival_takes(device->backend, problem));
    gj_rival_plan *plan = calloc(1, vendor->plan_bytes);
    if (!plan)
        return GJ_FAIL_MEMORY();
    *plan = (gj_rival_plan){.vendor = vendor, .device = device, .problem = *problem};
    int most = most_algorithms < GJ_MOST_RIVAL_ALGORITHMS ? most_algorithms : GJ_MOST_RIVAL_ALGORITHMS;
    gemm_jit_status status = vendor->fill(plan, operands, most, workspace_bytes);
    if (status)
        gj_rival_plan_destroy(plan);
    else
        *made = plan;
    return status;
}

int gj_rival_algorithms(const gj_rival_plan *plan) {
    return plan->algorithms;
}

gemm_jit_status gj_rival_multiply(const gj_rival_plan *plan, int algorithm, const gj_operands *operands) {
    return plan->vendor->multiply(plan, algorithm, operands);
}

gemm_jit_status gj_rival_product(void *algorithm, const gj_problem *problem, const gj_operands *operands) {
    (void)problem;
    const gj_rival_algorithm *chosen = algorithm;
    return gj_rival_multiply(chosen->plan, chosen->index, operands);
}

void gj_rival_plan_destroy(gj_rival_plan *plan) {
    if (plan && plan->vendor->empty)
        plan->vendor->empty(plan);
    free(plan);
}
