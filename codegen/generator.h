// What the templates can say about one problem on one machine: its variants, and their source.
#pragma once

#include "codegen/template_set.h"
#include "core/problem/machine.h"
#include "core/problem/problem.h"

typedef struct gj_generator gj_generator;

typedef struct gj_variant {
    char text[256];
} gj_variant;

typedef struct gj_ranked {
    gj_variant variant;
    double microseconds; // predicted
} gj_ranked;

// Best predicted first. The caller frees `items`.
typedef struct gj_ranking {
    gj_ranked *items;
    size_t count;
} gj_ranking;

typedef struct gj_rendered {
    gj_variant variant; // in full, with the parameters that the request left to their defaults
    char *source;
    char *recipe;       // JSON
    char compiler[16];  // a name for gj_compiler_identify()
    char flags[256];    // parted by spaces
    int least_version;  // of the compiler, or 0
    char needed_by[64]; // what asks for that version
} gj_rendered;

// Fails if the templates know no such target or activation, or cannot multiply those types there. One thread at a
// time may use a generator.
gemm_jit_status gj_generator_open(const gj_template_set *templates, const gj_machine *machine,
                                  const gj_problem *problem, gj_generator **generator);
// Turns it to another problem, which spares loading the templates again. A user's modules may keep what they have
// worked out for the last one.
gemm_jit_status gj_generator_set_problem(gj_generator *generator, const gj_machine *machine, const gj_problem *problem);
// The same for a generator of this template set, or NULL, but a user's modules are loaded afresh. It must be closed
// whether or not this succeeds.
gemm_jit_status gj_generator_reopen(const gj_template_set *templates, const gj_machine *machine,
                                    const gj_problem *problem, gj_generator **generator);
// For kernels that are the same for every problem.
gemm_jit_status gj_generator_open_for_any(const gj_template_set *templates, const gj_machine *machine,
                                          gj_generator **generator);
void gj_generator_close(gj_generator *generator);

// With `refinements`, every variant worth trying. Without, one of each family that differs only in fine points, in
// the order in which to try them. Never empty.
gemm_jit_status gj_generator_rank(gj_generator *generator, bool refinements, gj_ranking *ranking);

// A main loop that has not run on its hardware is unproven.
typedef enum gj_audience {
    GJ_FOR_READER,      // all variants, as above
    GJ_FOR_APPLICATION, // none of an unproven loop
    GJ_FOR_SWEEP        // all, with proven and unproven loops in turns
} gj_audience;

gemm_jit_status gj_generator_rank_for(gj_generator *generator, gj_audience audience, bool refinements,
                                      gj_ranking *ranking);

typedef struct gj_loop_name {
    char text[64];
} gj_loop_name;

// One that has a variant for the problem. Its name is empty if there is none.
gemm_jit_status gj_generator_unproven_loop(gj_generator *generator, gj_loop_name *loop);

// An application's variants that are fit to stand in for problems of any size, likeliest first. Never empty.
gemm_jit_status gj_generator_rank_general(gj_generator *generator, gj_ranking *ranking);

// What the cost model takes the machine to sustain on inputs of the problem's types.
typedef struct gj_limits {
    double multiply_adds_per_second, bytes_per_second;
} gj_limits;

gemm_jit_status gj_generator_limits(gj_generator *generator, gj_limits *limits);

// The legal variants one step away.
gemm_jit_status gj_generator_neighbours(gj_generator *generator, const char *variant, gj_ranking *ranking);

// The share of a variant's predicted time that it takes on a slice of the problem.
gemm_jit_status gj_generator_share_of_slice(gj_generator *generator, const char *variant, const gj_problem *slice,
                                            double *share);

// The factor by which a variant that runs alone would be slowed by the power that it draws, beside the thriftiest.
gemm_jit_status gj_generator_throttling(gj_generator *generator, const char *variant, double *factor);

// `variant` is parsed and checked, never run or pasted: it may come from anywhere. NULL is the model's first choice.
gemm_jit_status gj_generator_render(gj_generator *generator, const char *variant, gj_rendered *rendered);

// The kernels that make test data and check results. They have no variant and no recipe.
gemm_jit_status gj_generator_render_checker(gj_generator *generator, gj_rendered *rendered);

// The kernels that pack weights, which are the same for every problem.
gemm_jit_status gj_generator_render_packer(gj_generator *generator, gj_rendered *rendered);

// The kernel that unpacks the problem's weights. The problem must be what gj_kind_of_weights() gives.
gemm_jit_status gj_generator_render_unpacker(gj_generator *generator, gj_rendered *rendered);

// The kernel with which a link between devices is probed, which is the same for every problem.
gemm_jit_status gj_generator_render_pattern(gj_generator *generator, gj_rendered *rendered);

void gj_rendered_free(gj_rendered *rendered);
