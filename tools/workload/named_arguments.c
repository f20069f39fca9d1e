#include "tools/workload/named_arguments.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

const char *gj_argument(const gj_named_arguments *arguments, const char *name, const char *otherwise) {
    for (int i = 0; i < arguments->count; i++)
        if (*arguments->items[i].name == *name && strcmp(arguments->items[i].name, name) == 0)
            return arguments->items[i].value;
    return otherwise;
}

static gemm_jit_status add(gj_named_arguments *arguments, const char *name, const char *value) {
    const char *earlier = gj_argument(arguments, name, value);
    if (earlier != value && strcmp(earlier, value) != 0)
        return GJ_INVALID("it gives %.32s twice, as '%.32s' and '%.32s'", name, earlier, value);
    if (arguments->count == GJ_MOST_ARGUMENTS)
        return GJ_INVALID("it has more than %d arguments", GJ_MOST_ARGUMENTS);
    arguments->items[arguments->count].name = name;
    arguments->items[arguments->count++].value = value;
    return GEMM_JIT_OK;
}

static bool is_flag(const char *word) {
    return *word == '-' && isalpha((unsigned char)word[strspn(word, "-")]);
}

gemm_jit_status gj_arguments_of_command(char *text, gj_named_arguments *arguments) {
    static const char BETWEEN[] = " \t=\"',";
    arguments->count = 0;
    text[strcspn(text, "|>;&#")] = '\0';
    char *rest = NULL;
    for (char *word = strtok_r(text, BETWEEN, &rest), *next; word; word = next) {
        next = strtok_r(NULL, BETWEEN, &rest);
        if (is_flag(word))
            GJ_TRY(add(arguments, word + strspn(word, "-"), next && !is_flag(next) ? next : ""));
    }
    return GEMM_JIT_OK;
}

static const char *scalar_at(yaml_document_t *document, int index) {
    const yaml_node_t *node = yaml_document_get_node(document, index);
    return node->type == YAML_SCALAR_NODE ? (const char *)node->data.scalar.value : NULL;
}

gemm_jit_status gj_arguments_of_mapping(yaml_document_t *document, const yaml_node_t *node,
                                        gj_named_arguments *arguments) {
    arguments->count = 0;
    if (!node || node->type != YAML_MAPPING_NODE)
        return GJ_INVALID("it is not one call, with a name for each argument");
    for (const yaml_node_pair_t *pair = node->data.mapping.pairs.start; pair < node->data.mapping.pairs.top; pair++) {
        const char *name = scalar_at(document, pair->key), *value = scalar_at(document, pair->value);
        if (!name || !value)
            return GJ_INVALID("it is not one call: %.32s is a list or a mapping", name ? name : "a name");
        if (!*name)
            return GJ_INVALID("its value '%.32s' has no name", value);
        GJ_TRY(add(arguments, name, value));
    }
    return GEMM_JIT_OK;
}
