#include "tools/export/export.h"

#include <string.h>

#include "core/problem/problem_text.h"
#include "db/image.h"
#include "runtime/stand_in.h"
#include "tools/export/columns.h"
#include "tools/workload/workload.h"

void gj_export_csv(const gj_catalogue *catalogue, FILE *to) {
    gj_write_csv_header(to);
    for (size_t i = 0; i < catalogue->count; i++)
        gj_write_csv_row(&catalogue->items[i], to);
}

// A winner a line, so that tables compare well in version control.
void gj_export_json(const gj_catalogue *catalogue, FILE *to) {
    fprintf(to, "{\"format\": %d, \"winners\": [", GJ_TABLE_FORMAT);
    for (size_t i = 0; i < catalogue->count; i++) {
        json_t *object = gj_winner_row_as_json(&catalogue->items[i]);
        fputs(i ? ",\n" : "\n", to);
        json_dumpf(object, to, JSON_REAL_PRECISION(15));
        json_decref(object);
    }
    fputs("\n]}\n", to);
}

static gemm_jit_status queue_binaries(gj_builder *builder, gj_catalogue *catalogue) {
    size_t failed;
    for (size_t i = 0; i < catalogue->count; i++)
        GJ_TRY(gj_builder_add_stored(builder, &catalogue->items[i]));
    gemm_jit_status status = gj_builder_add_all(builder, catalogue->items, catalogue->count, false, &failed);
    if (status)
        return GJ_FAIL(status, "the winner of %s cannot be built: %s",
                       gj_problem_format(&catalogue->items[failed].problem).text, gemm_jit_last_error());
    return GEMM_JIT_OK;
}

static bool begins_family(const gj_catalogue *catalogue, size_t index) {
    const gj_winner_row *winner_row = &catalogue->items[index];
    return index == 0 || strcmp(winner_row[-1].machine.target, winner_row->machine.target) != 0 ||
           strcmp(gj_problem_format_family(&winner_row[-1].problem).text,
                  gj_problem_format_family(&winner_row->problem).text) != 0;
}

static void queue_helpers(gj_builder *builder, const gj_catalogue *catalogue) {
    bool has_warned = false;
    for (size_t i = 0; i < catalogue->count; i++) {
        if (begins_family(catalogue, i) && gj_builder_add_helpers(builder, &catalogue->items[i]) && !has_warned) {
            GJ_WARN(&builder->tuner.log, "the table will need a compiler to check results or to pack weights: %s",
                    gemm_jit_last_error());
            has_warned = true;
        }
    }
}

// One for each target and kind of problem. Where it would serve only the same n and k, the winners do that already,
// unless they are unproven.
static void queue_stand_ins(gj_builder *builder, const gj_catalogue *catalogue) {
    gj_workload queued = {0};
    for (size_t i = 0; i < catalogue->count; i++) {
        const gj_winner_row *row = &catalogue->items[i];
        if (i > 0 && strcmp(row[-1].machine.target, row->machine.target) != 0)
            gj_workload_free(&queued);
        gj_problem general = gj_stand_in_problem(builder->tuner.templates, row->machine.target, &row->problem);
        bool is_tied = general.n == row->problem.n && general.k == row->problem.k;
        if ((is_tied && !gj_winner_is_unproven(&row->winner)) || gj_workload_has_range(&queued, &general))
            continue;
        if (gj_workload_add_range(&queued, &general) || gj_builder_add_stand_in(builder, &row->machine, &general))
            GJ_INFORM(&builder->tuner.log, "the table has no stand-in for problems like %s: %s",
                      gj_problem_format(&row->problem).text, gemm_jit_last_error());
    }
    gj_workload_free(&queued);
}

gemm_jit_status gj_export_image(gj_builder *builder, gj_catalogue *catalogue, gj_image *image) {
    gj_store *table;
    gj_merge_counts counts;
    GJ_TRY(queue_binaries(builder, catalogue));
    queue_helpers(builder, catalogue);
    queue_stand_ins(builder, catalogue);
    GJ_TRY(gj_store_open(":memory:", &(gj_log){0}, &table));
    gemm_jit_status status = gj_builder_deliver(builder, catalogue, table, NULL, &counts);
    if (!status)
        status = gj_store_snapshot(table, image);
    gj_store_close(table);
    return status;
}
