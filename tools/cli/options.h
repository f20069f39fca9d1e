// The command line, read into one struct for every command.
#pragma once

#include "core/problem/problem.h"

typedef enum cli_option {
    CLI_DB,
    CLI_BACKEND,
    CLI_DEVICE,
    CLI_DEVICES,
    CLI_PROBE,
    CLI_MODE,
    CLI_BUDGET,
    CLI_RETUNE,
    CLI_VARIANT,
    CLI_TARGET,
    CLI_EXHAUSTIVE,
    CLI_OUTPUT,
    CLI_CLASS,
    CLI_PEERS,
    CLI_TP,
    CLI_TOKENS,
    CLI_FUSED,
    CLI_MISSES,
    CLI_DEADLINE,
    CLI_TIME_LIMIT,
    CLI_SHARD,
    CLI_CANDIDATES,
    CLI_FORMAT,
    CLI_NAME,
    CLI_EVERY_M,
    CLI_STALE,
    CLI_ALL_STALE,
    CLI_MAX_SIZE,
    CLI_JSON,
    CLI_OPTION_COUNT
} cli_option;

#define CLI_BIT(option) (1u << (option))

typedef struct cli_request {
    const char *given[CLI_OPTION_COUNT]; // NULL if absent; "" for a switch that is present
    char **files;
    int file_count;
    gj_problem problem;  // of a command that reads files: not completed, and the fields for those that leave them out
    bool names_constant; // --constant was given
} cli_request;

typedef enum cli_operand {
    CLI_NO_OPERAND,
    CLI_PROBLEM,
    CLI_SUITE,
    CLI_WORKLOADS,
    CLI_TABLES,
    CLI_TABLE_AND_WORKLOADS
} cli_operand;

typedef struct cli_command {
    const char *name, *summary;
    cli_operand operand;
    unsigned options;
    gemm_jit_status (*run)(const cli_request *request);
} cli_command;

extern const cli_command cli_info, cli_run, cli_variants, cli_emit, cli_compile, cli_bench, cli_shapes, cli_sweep,
    cli_precompile, cli_export, cli_import, cli_check, cli_report, cli_list, cli_pin, cli_unpin, cli_forget, cli_prune,
    cli_topology, cli_scaling;

// `words` are those after the command's name. It reorders them.
gemm_jit_status cli_parse(const cli_command *command, int count, char **words, cli_request *request);
void cli_print_help(const cli_command *command);
const char *cli_flag_of(cli_option option);
