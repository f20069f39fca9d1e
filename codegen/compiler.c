#include "codegen/compiler.h"

#include <stdio.h>
#include <string.h>

#include "codegen/code_hash.h"

gj_hash gj_exported_id(const gj_rendered *rendered) {
    gj_hash id = {""};
    gj_hash_add_text(&id, rendered->flags);
    gj_hash_add_code(&id, rendered->source);
    return id;
}

gj_hash gj_binary_id_with(const gj_rendered *rendered, const char *compiler_identity) {
    gj_hash id = gj_exported_id(rendered);
    gj_hash_add_text(&id, compiler_identity);
    return id;
}

gemm_jit_status gj_binary_id(const gj_rendered *rendered, gj_hash *id) {
    gj_compiler_identity identity;
    GJ_TRY(gj_compiler_identify(rendered->compiler, &identity));
    *id = gj_binary_id_with(rendered, identity.text);
    return GEMM_JIT_OK;
}

gj_hash gj_exported_stand_in_id(const gj_rendered *rendered) {
    static const char START[] = {'s', 't', 'a', 'n', 'd', '-', 'i', 'n'};
    gj_hash id = gj_exported_id(rendered);
    memcpy(id.text, START, sizeof START);
    return id;
}

gj_hash gj_exported_packer_id(const char *target, int edition) {
    char name[32];
    snprintf(name, sizeof name, "packer %d", edition);
    gj_hash id = {""};
    gj_hash_add_text(&id, name);
    gj_hash_add_text(&id, target);
    return id;
}

static gemm_jit_status check_version(const gj_compiler *compiler, const gj_rendered *rendered) {
    gj_compiler_identity identity;
    GJ_TRY(compiler->identify(&identity));
    int least = rendered->least_version;
    if (identity.version >= least)
        return GEMM_JIT_OK;
    return GJ_FAIL(GEMM_JIT_NO_COMPILER, "%s needs a compiler of version %d.%d or later, and this is %s",
                   rendered->needed_by, least / 100, least % 100, identity.text);
}

gemm_jit_status gj_compile(const gj_rendered *rendered, const atomic_bool *cancel, gj_binary *binary) {
    const gj_compiler *compiler;
    *binary = (gj_binary){0};
    GJ_TRY(gj_compiler_find(rendered->compiler, &compiler));
    GJ_TRY(check_version(compiler, rendered));
    GJ_TRY(gj_binary_id(rendered, &binary->id));

    char words[sizeof rendered->flags], *rest = NULL;
    const char *flags[GJ_MAX_FLAGS + 1] = {0};
    memcpy(words, rendered->flags, sizeof words);
    for (int i = 0; (flags[i] = strtok_r(i ? NULL : words, " ", &rest)); i++)
        if (i == GJ_MAX_FLAGS)
            return GJ_FAIL(GEMM_JIT_TEMPLATE_ERROR, "broken template: more than %d compiler flags", GJ_MAX_FLAGS);
    return gj_is_cancelled(cancel) ? GJ_FAIL_CANCELLED() : compiler->compile(rendered->source, flags, cancel, binary);
}
