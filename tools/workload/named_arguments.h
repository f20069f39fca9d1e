// A call's arguments by name, from a shell's command line or a YAML mapping. They point into either.
#pragma once

#include <yaml.h>

#include "core/util/status.h"

enum {
    GJ_MOST_ARGUMENTS = 128
};

typedef struct gj_named_arguments {
    struct {
        const char *name, *value; // without its dashes; "" for a switch
    } items[GJ_MOST_ARGUMENTS];
    int count;
} gj_named_arguments;

// `text` follows the program's name. The command ends at a pipe, a redirection or a comment.
gemm_jit_status gj_arguments_of_command(char *text, gj_named_arguments *arguments);

gemm_jit_status gj_arguments_of_mapping(yaml_document_t *document, const yaml_node_t *node,
                                        gj_named_arguments *arguments);

const char *gj_argument(const gj_named_arguments *arguments, const char *name, const char *otherwise);
