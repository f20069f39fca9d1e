#include "tools/workload/json.h"

#include <stdlib.h>

#include "core/util/text.h"

// docs/workloads.md states these.
enum {
    LARGEST_JSON = 1 << 26,
    DEEPEST_JSON = 32,
    MOST_VALUES = 1000000 // each takes up to some 250 bytes of memory, however short its text
};

static void blank_if_not_finite(char *text) {
    static const char *const words[] = {"-Infinity", "Infinity", "NaN"};
    for (size_t i = 0; i < GJ_COUNT(words); i++) {
        if (*text == *words[i] && gj_starts_with(text, words[i])) {
            memset(text, ' ', strlen(words[i]));
            text[0] = text[1] = '"';
        }
    }
}

// Checks the limits before the parser takes any memory, and replaces the words that it does not know.
static gemm_jit_status prepare(gj_input *input, char *text) {
    bool quoted = false;
    input->line = 1;
    for (int depth = 0, values = 0; *text; text++) {
        input->line += *text == '\n';
        if (!quoted)
            blank_if_not_finite(text);
        if (quoted && *text == '\\' && text[1]) {
            text++;
        } else if (*text == '"') {
            quoted = !quoted;
        } else if (!quoted) {
            bool opens = *text == '{' || *text == '[';
            depth += opens - (*text == '}' || *text == ']');
            values += opens || *text == ',';
        }
        if (depth > DEEPEST_JSON)
            return GJ_INVALID("it nests deeper than the limit of %d", DEEPEST_JSON);
        if (values > MOST_VALUES)
            return GJ_INVALID("it has more values than the limit of %d", MOST_VALUES);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status parse(gj_input *input, char *text, size_t size, json_t **value) {
    GJ_TRY(prepare(input, text));
    json_error_t error;
    errno = 0;
    *value = json_loadb(text, size, JSON_REJECT_DUPLICATES | JSON_DECODE_INT_AS_REAL, &error);
    if (*value)
        return GEMM_JIT_OK;
    input->line = error.line;
    return errno == ENOMEM ? GJ_FAIL_MEMORY() : GJ_INVALID("it is not valid JSON: %s", error.text);
}

gemm_jit_status gj_json_read(gj_input *input, json_t **value) {
    char *text;
    size_t size;
    GJ_TRY(gj_input_rest(input, LARGEST_JSON, &text, &size));
    gemm_jit_status status = gj_input_blame(input, parse(input, text, size, value));
    input->line = 0;
    free(text);
    return status;
}

gemm_jit_status gj_json_read_file(const char *path, json_t **value) {
    gj_input input;
    gemm_jit_status status = gj_input_open(path, &input);
    if (!status && gj_input_starts_with(&input, "version https://git-lfs"))
        status = GJ_INVALID("%s is only a Git LFS pointer: run `git lfs pull`", path);
    if (!status)
        status = gj_json_read(&input, value);
    gj_input_close(&input);
    return status;
}
