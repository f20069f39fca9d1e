// A winner with all that the report says of it.
#pragma once

#include <stdio.h>

#include "codegen/generator.h"
#include "core/problem/problem_text.h"
#include "db/catalogue.h"

typedef struct gj_result {
    const gj_winner_row *winner_row;
    char *family; // its problem's text, with M for m
    const char *state;
    gj_loop_name untried;     // an unproven main loop that a sweep would try for it; empty if there is none
    gj_limits limits;         // zero if today's templates do not know its target or types
    gj_comparison comparison; // zero if the vendor's library was not timed
} gj_result;

// Those of one device, by family and m.
typedef struct gj_results {
    const gj_result *items;
    size_t count;
} gj_results;

// Each of these is 0 where it is not known.
double gj_result_tflops(const gj_result *result);
double gj_result_gain(const gj_result *result);        // over the cost model's first choice
double gj_result_vendor_lead(const gj_result *result); // the vendor library's time over ours
double gj_result_limit(const gj_result *result);       // microseconds

void gj_draw_roofline(gj_results results, FILE *to);

// A plot of time against m for each family.
void gj_draw_families(gj_results results, FILE *to);
