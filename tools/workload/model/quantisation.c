#include "tools/workload/model/quantisation.h"

gemm_jit_status gj_quantisation_add_scheme(gj_quantisation *q, const gj_scheme *scheme, int *index) {
    for (*index = 0; *index <= q->last_scheme; ++*index)
        if (gj_scheme_equal(&q->schemes[*index], scheme))
            return GEMM_JIT_OK;
    if (*index == GJ_MOST_SCHEMES)
        return GJ_INVALID("it has more schemes than the limit of %d", GJ_MOST_SCHEMES - 1);
    q->schemes[++q->last_scheme] = *scheme;
    return GEMM_JIT_OK;
}

int64_t gj_quantisation_patterns(const gj_quantisation *q) {
    if (gj_selector_is_empty(&q->skipped) && gj_selector_is_empty(&q->only) && gj_selector_is_empty(&q->chosen))
        return -1;
    return (int64_t)(q->skipped.pattern_count + q->only.pattern_count + q->chosen.pattern_count);
}

// Patterns are not tried on fused names: .*up_proj would take in gate_proj too, through gate_up_proj.
static int find(const gj_selector *selector, const gj_module *module) {
    int found = -1;
    for (int i = 0; i < module->spellings && found < 0; i++) {
        found = gj_selector_find_name(selector, module->names[i]);
        if (found < 0 && *module->fused_names[i])
            found = gj_selector_find_name(selector, module->fused_names[i]);
    }
    for (int i = 0; i < module->spellings && found < 0; i++)
        found = gj_selector_find_pattern(selector, module->names[i]);
    return found;
}

int gj_quantisation_scheme_of(const gj_quantisation *q, const gj_module *module) {
    if ((module->is_head && q->head == GJ_HEAD_UNQUANTISED) || find(&q->skipped, module) >= 0)
        return GJ_UNQUANTISED;
    if (!module->is_head && !gj_selector_is_empty(&q->only) && find(&q->only, module) < 0)
        return GJ_UNQUANTISED;
    int chosen = find(&q->chosen, module);
    if (chosen >= 0)
        return chosen;
    return module->is_head && module->is_tied && q->head == GJ_HEAD_UNLESS_TIED ? GJ_UNQUANTISED : q->usual;
}

const gj_scheme *gj_quantisation_scheme_if_quantised(const gj_quantisation *q, const gj_module *module) {
    int chosen = find(&q->chosen, module);
    return &q->schemes[chosen >= 0 ? chosen : q->usual];
}

void gj_quantisation_free(gj_quantisation *q) {
    gj_selector_free(&q->skipped);
    gj_selector_free(&q->only);
    gj_selector_free(&q->chosen);
}
