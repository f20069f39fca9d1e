#include "table/import.h"

#include <math.h>
#include <string.h>

#include "core/problem_text.h"
#include "table/columns.h"

enum {
    MOST_SMS = 4096
};

typedef struct reading {
    gj_builder *builder;
    gj_catalogue *catalogue;
    gj_input input;
    gj_csv csv;
} reading;

static bool is_time(double value) {
    return isfinite(value) && value >= 0;
}

static gemm_jit_status check(const gj_listing *listing) {
    const gj_timing *timing = &listing->winner.timing;
    if (gj_problem_is_empty(&listing->problem))
        return GJ_INVALID("m, n and batch must be at least 1");
    if (listing->machine.sms < 0 || listing->machine.sms > MOST_SMS)
        return GJ_INVALID("sms is %d: it must be from 0 to %d", listing->machine.sms, MOST_SMS);
    if (!*listing->winner.variant)
        return GJ_INVALID("variant is missing");
    bool sound = is_time(timing->microseconds) && is_time(timing->untuned_microseconds) && is_time(timing->budget);
    return sound ? GEMM_JIT_OK : GJ_INVALID("a time is negative or not finite");
}

// With no compiler here, the first context that needs the winner builds it.
static gemm_jit_status add(reading *r, gj_listing listing) {
    listing.winner.recipe = NULL;
    GJ_TRY(check(&listing));
    gemm_jit_status status = r->builder ? gj_builder_add(r->builder, &listing) : GEMM_JIT_OK;
    return status && status != GEMM_JIT_NO_COMPILER ? status : gj_catalogue_add(r->catalogue, &listing);
}

static gemm_jit_status add_row(void *user, const gj_csv *csv) {
    gj_listing listing;
    GJ_TRY(gj_listing_of_row(csv, &listing));
    return add(user, listing);
}

static gemm_jit_status read_csv(reading *r) {
    bool found;
    GJ_TRY(gj_csv_find_header(&r->csv, &r->input, gj_is_table_header, &found));
    if (!found)
        return GJ_INVALID("%s is no tuned table: it is neither a database nor JSON, and has no header with the "
                          "columns problem, target and variant",
                          r->input.name);
    return gj_csv_read(&r->csv, add_row, r);
}

static gemm_jit_status read_document(reading *r, const json_t *document) {
    const json_t *winners = json_object_get(document, "winners"), *format = json_object_get(document, "format");
    if (!json_is_array(winners) || !json_is_number(format))
        return GJ_INVALID("it is no tuned table: it has no `format` and `winners`");
    GJ_TRY(gj_check_table_format(json_number_value(format)));
    for (size_t i = 0; i < json_array_size(winners); i++) {
        gj_listing listing;
        gemm_jit_status status = gj_listing_of_json(json_array_get(winners, i), &listing);
        if (status || (status = add(r, listing)))
            return GJ_FAIL(status, "winner %zu: %s", i + 1, gemm_jit_last_error());
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_json(reading *r) {
    json_t *document;
    GJ_TRY(gj_input_json(&r->input, &document));
    gemm_jit_status status = gj_input_blame(&r->input, read_document(r, document));
    json_decref(document);
    return status;
}

static gemm_jit_status read_database(reading *r) {
    char *bytes;
    size_t size;
    gj_store *table = NULL;
    gj_catalogue listed = {0};
    GJ_TRY(gj_input_rest(&r->input, GJ_LARGEST_FILE, &bytes, &size));
    gemm_jit_status status = gj_store_open_table(r->input.name, &(gj_image){bytes, size}, &(gj_log){0}, &table);
    if (!status)
        status = gj_store_list(table, NULL, &listed);
    gj_store_close(table);
    free(bytes);
    for (size_t i = 0; i < listed.count && !status; i++) {
        status = add(r, listed.items[i]);
        if (status)
            gj_set_message("%s, the winner of %s: %s", r->input.name, gj_problem_format(&listed.items[i].problem).text,
                           gemm_jit_last_error());
    }
    gj_catalogue_free(&listed);
    return status == GEMM_JIT_DATABASE_ERROR ? GEMM_JIT_INVALID_ARGUMENT : status;
}

gemm_jit_status gj_table_read(const char *path, gj_builder *builder, gj_catalogue *catalogue) {
    reading r = {.builder = builder, .catalogue = catalogue};
    gemm_jit_status status = gj_input_open(path, &r.input);
    if (!status && gj_input_starts_with(&r.input, "SQLite format 3"))
        status = read_database(&r);
    else if (!status)
        status = gj_input_starts_with(&r.input, "{") ? read_json(&r) : read_csv(&r);
    gj_input_close(&r.input);
    return status;
}

// Pinned, then timed with today's templates and compiler, then timed at all, then final.
static int standing_of(const gj_library *library, const gj_winner *winner) {
    bool timed = winner->timing.microseconds > 0;
    return 8 * winner->pinned + 4 * (timed && !gj_timing_is_stale(library, winner)) + 2 * timed +
           (timed && !winner->timing.provisional);
}

// Times say something only of the same m, templates and compiler. Otherwise the winner that is held stays, which is
// also why importing twice changes nothing.
static bool is_better(void *builder, const gj_winner *offered, const gj_winner *held) {
    const gj_library *library = ((const gj_builder *)builder)->tuner.library;
    int lead = standing_of(library, offered) - standing_of(library, held);
    bool comparable = offered->m == held->m && gj_hash_equal(&offered->timing.templates, &held->timing.templates) &&
                      strcmp(offered->timing.compiler, held->timing.compiler) == 0;
    double rounded = round(offered->timing.microseconds * 1e3) / 1e3; // as the store would keep it
    return lead > 0 || (lead == 0 && !held->pinned && comparable && rounded < held->timing.microseconds);
}

gemm_jit_status gj_table_import(gj_builder *builder, const gj_catalogue *catalogue, gj_merge_counts *counts) {
    return gj_builder_deliver(builder, catalogue, builder->tuner.store, is_better, counts);
}
