// What the commands about a database work with, none of which needs a device.
#pragma once

#include "tools/cli/options.h"
#include "tools/export/builder.h"
#include "tools/workload/workload.h"

typedef struct cli_db_session {
    const cli_request *request;
    gj_template_set templates;
    gj_store *store;
    gj_builder builder;
    gj_catalogue catalogue; // empty, for the command to fill
    void *user;
} cli_db_session;

typedef enum cli_access {
    CLI_EXISTING, // so that a mistyped --db is an error, and not an empty database
    CLI_MAY_CREATE
} cli_access;

// Fails, where the library would go on from memory, if the database cannot be used.
gemm_jit_status cli_with_db_session(const cli_request *request, cli_access access,
                                    gemm_jit_status (*work)(cli_db_session *session), void *user);

// Fills the catalogue with the stored winners of --target, or of all. It refuses a mistyped target.
gemm_jit_status cli_list_winners(cli_db_session *session);

// The request's files from `first` on, and with --misses the store's misses. The workload must be freed either way.
gemm_jit_status cli_read_workload(const cli_request *request, int first, gj_workload *workload);
gemm_jit_status cli_read_condensed(const cli_request *request, int first, gj_workload *condensed);

#define CLI_WORKLOAD_OPTIONS                                                                                           \
    (CLI_BIT(CLI_TP) | CLI_BIT(CLI_TOKENS) | CLI_BIT(CLI_FUSED) | CLI_BIT(CLI_MISSES) | CLI_BIT(CLI_DB))
