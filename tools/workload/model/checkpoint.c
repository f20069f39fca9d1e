#include "tools/workload/model/checkpoint.h"

#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "core/util/text.h"
#include "tools/workload/json.h"
#include "tools/workload/model/members.h"
#include "tools/workload/model/methods.h"

static const char CONFIG[] = "config.json";

static gemm_jit_status read_settings(const char *where, const json_t *settings, const char *method,
                                     gj_quantisation *q) {
    gemm_jit_status status =
        json_is_object(settings) ? gj_read_quantisation(settings, method, q) : GJ_INVALID("it must be an object");
    if (status)
        gj_set_message("%s: %s; --a, --b and --scaling can give the types instead", where, gemm_jit_last_error());
    return status;
}

static gemm_jit_status read_file(const char *path, const char *method, gj_quantisation *q) {
    json_t *settings;
    GJ_TRY(gj_json_read_file(path, &settings));
    gemm_jit_status status = read_settings(path, settings, method, q);
    json_decref(settings);
    return status;
}

// Those of llama_config.json start with llama_ too. A link that leads nowhere is a file that has not been fetched.
static gemm_jit_status read_sibling(const char *path, gj_quantisation *q) {
    static const char *const siblings[][2] = {
        {"hf_quant_config.json", "modelopt"}, {"quantize_config.json", "gptq"}, {"quant_config.json", "awq"}};
    int stem = (int)strlen(path) - (int)strlen(CONFIG);
    if (stem < 0 || strcmp(path + stem, CONFIG) != 0)
        return GEMM_JIT_OK;
    for (size_t i = 0; i < GJ_COUNT(siblings); i++) {
        char sibling[PATH_MAX];
        struct stat file;
        snprintf(sibling, sizeof sibling, "%.*s%s", stem, path, siblings[i][0]);
        if (lstat(sibling, &file) == 0)
            return read_file(sibling, siblings[i][1], q);
    }
    return GEMM_JIT_OK;
}

gemm_jit_status gj_checkpoint_quantisation(const json_t *config, const json_t *language, const char *path,
                                           gj_quantisation *quantisation) {
    static const char *const members[] = {"quantization_config", "compression_config", "quantization"};
    for (size_t i = 0; i < GJ_COUNT(members); i++) {
        const json_t *settings = gj_member(gj_member(config, members[i]) ? config : language, members[i]);
        if (settings)
            return read_settings(members[i], settings, "", quantisation);
    }
    return read_sibling(path, quantisation);
}
