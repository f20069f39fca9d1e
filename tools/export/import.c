#include "tools/export/import.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>

#include "core/problem/problem_text.h"
#include "core/util/array.h"
#include "tools/export/columns.h"
#include "tools/export/header.h"
#include "tools/workload/json_stream.h"

enum {
    MOST_SMS = 4096
};

typedef enum source {
    CSV,
    JSON,
    DATABASE
} source;

typedef struct reading {
    gj_catalogue *catalogue;
    size_t first; // of the catalogue's winners that is this file's
    source source;
    gj_input input;
    gj_csv csv;
    int64_t *lines; // of a CSV's winners
    gj_json_stream json;
    bool has_format, has_winners;
} reading;

static bool is_time(double value) {
    return isfinite(value) && value >= 0;
}

static gemm_jit_status check(const gj_winner_row *winner_row) {
    const gj_timing *timing = &winner_row->winner.timing;
    if (gj_problem_is_empty(&winner_row->problem))
        return GJ_INVALID("m, n and batch must be at least 1");
    if (winner_row->machine.sms < 0 || winner_row->machine.sms > MOST_SMS)
        return GJ_INVALID("sms is %d: it must be from 0 to %d", winner_row->machine.sms, MOST_SMS);
    if (!*winner_row->winner.variant)
        return GJ_INVALID("variant is missing");
    bool sound = is_time(timing->microseconds) && is_time(timing->untuned_microseconds) && is_time(timing->budget);
    return sound ? GEMM_JIT_OK : GJ_INVALID("a time is negative or not finite");
}

static size_t count_read(const reading *r) {
    return r->catalogue->count - r->first;
}

// Puts the place of the file's winner ahead of the message.
static gemm_jit_status blame(reading *r, size_t index, gemm_jit_status status) {
    r->input.line = r->source == CSV ? r->lines[index] : 0;
    if (r->source == DATABASE)
        return GJ_FAIL(status, "%s, the winner of %s: %s", r->input.name,
                       gj_problem_format(&r->catalogue->items[r->first + index].problem).text, gemm_jit_last_error());
    if (r->source == JSON)
        gj_set_message("winner %zu: %s", index + 1, gemm_jit_last_error());
    return gj_input_blame(&r->input, status);
}

static gemm_jit_status add_row(void *user, const gj_csv *csv) {
    reading *r = user;
    gj_winner_row winner_row;
    GJ_TRY(gj_winner_row_of_row(csv, &winner_row));
    GJ_TRY(check(&winner_row));
    int64_t *lines = gj_array_grow(r->lines, count_read(r), sizeof *lines);
    if (!lines)
        return GJ_FAIL_MEMORY();
    r->lines = lines;
    lines[count_read(r)] = r->input.line;
    return gj_catalogue_add(r->catalogue, &winner_row);
}

static gemm_jit_status read_csv(reading *r) {
    bool found;
    GJ_TRY(gj_csv_find_header(&r->csv, &r->input, gj_is_table_header, &found));
    if (!found)
        return GJ_INVALID("%s is no tuned table: it is not a database, JSON or an exported C header, and has no row "
                          "that names the columns problem, target and variant",
                          r->input.name);
    return gj_csv_read(&r->csv, add_row, r);
}

static gemm_jit_status read_winner(void *user) {
    reading *r = user;
    json_t *object;
    gj_winner_row winner_row;
    GJ_TRY(gj_json_read_value(&r->json, &object));
    gemm_jit_status status = gj_winner_row_of_json(object, &winner_row);
    json_decref(object);
    if (status || (status = check(&winner_row))) {
        r->input.line = 0;
        return GJ_FAIL(status, "winner %zu: %s", count_read(r) + 1, gemm_jit_last_error());
    }
    return gj_catalogue_add(r->catalogue, &winner_row);
}

static gemm_jit_status read_named(reading *r, const char *name) {
    bool is_format = strcmp(name, "format") == 0, is_winners = strcmp(name, "winners") == 0;
    if ((is_format && r->has_format) || (is_winners && r->has_winners))
        return GJ_INVALID("`%s` comes twice", name);
    r->has_format |= is_format;
    r->has_winners |= is_winners;
    if (is_winners)
        return gj_json_read_list(&r->json, "[]", read_winner, r);
    json_t *value;
    GJ_TRY(gj_json_read_value(&r->json, &value));
    gemm_jit_status status = GEMM_JIT_OK;
    if (is_format)
        status = json_is_number(value) ? gj_check_table_format(json_number_value(value))
                                       : GJ_INVALID("`format` must be a number");
    json_decref(value);
    return status;
}

static gemm_jit_status read_member(void *user) {
    reading *r = user;
    json_t *name;
    GJ_TRY(gj_json_read_name(&r->json, &name));
    gemm_jit_status status = read_named(r, json_string_value(name));
    json_decref(name);
    return status;
}

static gemm_jit_status read_json(reading *r) {
    r->source = JSON;
    r->json.input = &r->input;
    r->input.line = 1;
    if (gj_input_starts_with(&r->input, "{"))
        GJ_TRY(gj_json_read_list(&r->json, "{}", read_member, r));
    if (!r->has_format || !r->has_winners) {
        r->input.line = 0;
        return GJ_INVALID("it is no tuned table, which in JSON is an object with `format` and `winners`");
    }
    return gj_json_read_end(&r->json);
}

// With no image, SQLite reads the file itself.
static gemm_jit_status read_store(reading *r, const gj_image *image) {
    gj_store *table = NULL;
    r->source = DATABASE;
    gemm_jit_status status = gj_store_open_table(r->input.name, image, &(gj_log){0}, &table);
    if (!status)
        status = gj_store_list(table, NULL, r->catalogue);
    gj_store_close(table);
    GJ_TRY(status == GEMM_JIT_DATABASE_ERROR ? GEMM_JIT_INVALID_ARGUMENT : status);
    for (size_t i = 0; i < count_read(r); i++) {
        if ((status = check(&r->catalogue->items[r->first + i])))
            return blame(r, i, status);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status read_database(reading *r, const char *path) {
    struct stat file;
    if (strcmp(path, "-") != 0 && lstat(path, &file) == 0 && S_ISREG(file.st_mode))
        return read_store(r, NULL); // whose binaries may be gigabytes, and are not needed
    char *bytes;
    size_t size;
    GJ_TRY(gj_input_rest(&r->input, GJ_LARGEST_FILE, &bytes, &size));
    gemm_jit_status status = read_store(r, &(gj_image){bytes, size});
    free(bytes);
    return status;
}

static gemm_jit_status read_header(reading *r) {
    gj_image image;
    GJ_TRY(gj_header_read(&r->input, &image));
    gemm_jit_status status = read_store(r, &image);
    free(image.bytes);
    return status;
}

static gemm_jit_status read_winners(reading *r, const char *path) {
    GJ_TRY(gj_input_open(path, &r->input));
    if (gj_input_starts_with(&r->input, "SQLite format 3"))
        return read_database(r, path);
    if (gj_input_starts_with(&r->input, "/*"))
        return read_header(r);
    return gj_input_is_json(&r->input) ? gj_input_blame(&r->input, read_json(r)) : read_csv(r);
}

// With no compiler here, the first context that needs a winner builds it.
static gemm_jit_status queue_winners(reading *r, gj_builder *builder) {
    size_t failed;
    for (size_t i = r->first; i < r->catalogue->count; i++)
        gj_winner_row_drop_recipe(&r->catalogue->items[i]);
    gemm_jit_status status = gj_builder_add_all(builder, r->catalogue->items + r->first, count_read(r), true, &failed);
    return status ? blame(r, failed, status) : GEMM_JIT_OK;
}

gemm_jit_status gj_table_read(const char *path, gj_builder *builder, gj_catalogue *catalogue) {
    reading r = {.catalogue = catalogue, .first = catalogue->count};
    gemm_jit_status status = read_winners(&r, path);
    if (!status && builder && count_read(&r) > 0)
        status = queue_winners(&r, builder);
    gj_input_close(&r.input);
    free(r.lines);
    return status;
}

// In order of weight.
enum {
    SEARCHED = 1,
    FINAL = 2,
    TIMED = 4,
    CURRENT = 8,
    PINNED = 16
};

static int merit_of(gj_staleness *staleness, const gj_winner_row *row) {
    const gj_winner *winner = &row->winner;
    int merit = winner->pinned ? PINNED : 0;
    if (winner->timing.microseconds > 0)
        merit |= TIMED | (gj_stale_timing(staleness, row) ? 0 : CURRENT) | (winner->timing.provisional ? 0 : FINAL) |
                 (winner->timing.unsearched ? 0 : SEARCHED);
    return merit;
}

// So that importing a table rebuilds it even in the database that it came from.
static bool rebuilds(gj_staleness *staleness, const gj_winner_row *offered, const gj_winner_row *held) {
    return offered->winner.recipe && strcmp(offered->winner.variant, held->winner.variant) == 0 &&
           (!held->winner.recipe || gj_stale_build(staleness, held) == GJ_OTHER_CODE);
}

// Times compare only at the same m and with the same compiler, and if both are current or of one template set.
// Otherwise the winner that is held stays, which is also why importing twice changes nothing.
static bool is_better(void *builder, const gj_winner_row *offered, const gj_winner_row *held) {
    gj_staleness *staleness = &((gj_builder *)builder)->staleness;
    const gj_timing *new = &offered->winner.timing, *old = &held->winner.timing;
    int merit = merit_of(staleness, offered), lead = merit - merit_of(staleness, held);
    bool comparable = offered->winner.m == held->winner.m && strcmp(new->compiler, old->compiler) == 0 &&
                      (merit & CURRENT || gj_hash_equal(&new->templates, &old->templates));
    if (lead != 0 || !comparable)
        return lead > 0;
    double rounded = round(new->microseconds * 1e3) / 1e3; // as the store would keep it
    return rounded == old->microseconds ? rebuilds(staleness, offered, held)
                                        : !held->winner.pinned && rounded < old->microseconds;
}

gemm_jit_status gj_table_import(gj_builder *builder, const gj_catalogue *catalogue, gj_merge_counts *counts) {
    return gj_builder_deliver(builder, catalogue, builder->tuner.store, is_better, counts);
}
