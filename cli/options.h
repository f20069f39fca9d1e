// The command line, read into one struct for every command.
#pragma once

#include "core/problem.h"

typedef enum cli_option {
    CLI_DB,
    CLI_BACKEND,
    CLI_DEVICE,
    CLI_MODE,
    CLI_BUDGET,
    CLI_RETUNE,
    CLI_VARIANT,
    CLI_TARGET,
    CLI_EXHAUSTIVE,
    CLI_OUTPUT,
    CLI_CLASS,
    CLI_PEERS,
    CLI_JSON,
    CLI_OPTION_COUNT
} cli_option;

#define CLI_BIT(option) (1u << (option))

typedef struct cli_request {
    const char *given[CLI_OPTION_COUNT]; // NULL if absent; "" for a switch that is present
    const char *file;
    gj_problem problem;
} cli_request;

typedef enum cli_operand {
    CLI_NO_OPERAND,
    CLI_PROBLEM,
    CLI_FILE
} cli_operand;

typedef struct cli_command {
    const char *name, *summary;
    cli_operand operand;
    unsigned options;
    gemm_jit_status (*run)(const cli_request *request);
} cli_command;

extern const cli_command cli_info, cli_run, cli_variants, cli_emit, cli_compile, cli_bench;

// `words` are those after the command's name.
gemm_jit_status cli_parse(const cli_command *command, int count, char **words, cli_request *request);
void cli_print_help(const cli_command *command);
