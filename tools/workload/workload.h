// The distinct problems that some files name, and how often. docs/workloads.md gives the formats.
#pragma once

#include <stdio.h>

#include "core/problem/problem.h"
#include "core/util/log.h"

enum {
    GJ_MOST_PROBLEMS = 1000000
};

typedef struct gj_workload_entry {
    gj_problem problem;
    int64_t count;
    char class_name[32], name[64]; // of its first mention
} gj_workload_entry;

typedef struct gj_workload {
    gj_workload_entry **entries; // in order of first mention
    size_t count;
    void *tree;
    bool has_model; // among the files that were read, so that `shards` and `tokens` were used
} gj_workload;

typedef struct gj_workload_options {
    gj_problem defaults; // not completed: the fields for a file that leaves them out
    bool names_constant; // otherwise a model's weights are
    int64_t shards;      // of a model's layers, for tensor parallelism
    const char *tokens;  // the m of a model's layers: numbers and ranges, parted by commas
    gj_log log;
    bool is_fused; // a folder stands for its config.json
} gj_workload_options;

// Adds the problems of a model's folder, or of a file, whatever its format. "-" is standard input.
gemm_jit_status gj_workload_read(gj_workload *workload, const char *path, const gj_workload_options *options);

// How often a problem comes, which may be more than any size.
gemm_jit_status gj_parse_count(const char *text, int64_t *count);

// The problem must be complete. An empty one is left out.
gemm_jit_status gj_workload_add(gj_workload *workload, const gj_workload_entry *entry);

// One problem for each winner that the workload needs, heaviest first. Of those that share a range of m, the heaviest
// stands for all.
gemm_jit_status gj_workload_condense(const gj_workload *workload, gj_workload *condensed);

// For a condensed workload alone: whether one of its problems shares a winner with this one, and adding one that does.
bool gj_workload_has_range(const gj_workload *condensed, const gj_problem *problem);
gemm_jit_status gj_workload_add_range(gj_workload *condensed, const gj_problem *problem);

// As a table of shapes, with only as many columns beyond the usual ones as it needs.
void gj_workload_write(const gj_workload *workload, FILE *to);

void gj_workload_free(gj_workload *workload);
