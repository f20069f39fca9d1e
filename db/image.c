#include "db/image.h"

#include <string.h>

#include "core/problem/problem_text.h"
#include "db/rows.h"

static gemm_jit_status serialise(gj_store *store, const char *schema, gj_image *image) {
    sqlite3_int64 size = 0;
    unsigned char *bytes = store->sqlite ? sqlite3_serialize(store->sqlite, schema, &size, 0) : NULL;
    if (!bytes)
        return GJ_FAIL_MEMORY();
    *image = (gj_image){malloc((size_t)size), (size_t)size};
    if (image->bytes)
        memcpy(image->bytes, bytes, image->size);
    sqlite3_free(bytes);
    return image->bytes ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}

static gemm_jit_status unlock(gj_store *store, gemm_jit_status status, gj_image *image) {
    gj_unlock(&store->lock);
    gemm_jit_status of_file = gj_store_status(store);
    if (of_file && !status)
        free(image->bytes);
    return of_file ? of_file : status;
}

gemm_jit_status gj_store_snapshot(gj_store *store, gj_image *image) {
    gj_lock(&store->lock);
    gj_run_sql(store, "UPDATE winners SET created = 0");
    gj_run_sql(store, "UPDATE binaries SET created = 0");
    gj_run_sql(store, "UPDATE comparisons SET created = 0");
    gj_run_sql(store, "VACUUM");
    return unlock(store, serialise(store, "main", image), image);
}

gemm_jit_status gj_findings_image(const gj_machine *machine, const gj_problem *problem, const gj_findings *findings,
                                  gj_image *image) {
    gj_store *store;
    GJ_TRY(gj_store_open(":memory:", &(gj_log){0}, &store));
    gj_store_save(store, machine, problem, findings);
    gj_lock(&store->lock);
    gemm_jit_status status = unlock(store, serialise(store, "main", image), image);
    gj_store_close(store);
    return status;
}

// A worker needs only so many of the newest binaries to spare itself most compiling.
static void fill_job_image(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                           int64_t *binaries_seen) {
    gj_problem_text family = gj_problem_format_family(problem);
    gj_targets serving = gj_serving_targets(machine->target);
    gj_run(store, gj_statement(store,
                               "CREATE TABLE other.winners AS SELECT * FROM main.winners"
                               " WHERE problem = ? AND target IN (?, ?, ?, ?)",
                               "ttttt", family.text, GJ_EACH_TARGET(serving)));
    gj_run(store, gj_statement(store,
                               "CREATE TABLE other.measurements AS SELECT * FROM main.measurements"
                               " WHERE problem = ? AND device = ? AND (fault IS NOT NULL OR m = ?)",
                               "tti", family.text, machine->name, problem->m));
    gj_run(store, gj_statement(store,
                               "CREATE TABLE other.binaries AS SELECT * FROM main.binaries"
                               " WHERE rowid > ? AND target = ? ORDER BY rowid DESC LIMIT 4096",
                               "it", *binaries_seen, machine->target));
    gj_run_sql(store, "CREATE TABLE other.comparisons AS SELECT * FROM main.comparisons LIMIT 0");
    sqlite3_stmt *row = gj_statement(store, "SELECT max(rowid) FROM main.binaries", "");
    if (gj_next_row(row))
        *binaries_seen = sqlite3_column_int64(row, 0);
    gj_finish(store, row);
}

gemm_jit_status gj_store_export_job(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                                    int64_t *binaries_seen, gj_image *image) {
    gj_lock(&store->lock);
    gj_run_sql(store, "ATTACH ':memory:' AS other");
    fill_job_image(store, machine, problem, binaries_seen);
    gemm_jit_status status = serialise(store, "other", image);
    gj_run_sql(store, "DETACH other");
    return unlock(store, status, image);
}

#define SAME_PLACE                                                                                                     \
    "(old.problem, old.m_high, old.target, old.device, old.sms) = (new.problem, new.m_high, new.target, new.device, "  \
    "new.sms)"
#define IS_TAKEN                                                                                                       \
    "NOT EXISTS (SELECT 1 FROM main.winners AS old WHERE " SAME_PLACE                                                  \
    " AND (old.pinned OR (?1 AND new.provisional AND NOT old.provisional)))"
#define IS_IN_RANGE                                                                                                    \
    "(race.problem, race.device, race.sms) = (new.problem, new.device, new.sms) AND race.m BETWEEN new.m_low AND "     \
    "new.m_high"

// A comparison goes with its winner. One that comes alone is of the stored winner, whatever its worker's clock said.
static bool merge_winners(gj_store *store, bool spares_final) {
    static const char *const steps[] = {
        "DELETE FROM main.comparisons WHERE rowid IN (SELECT race.rowid FROM other.winners AS new"
        " CROSS JOIN main.comparisons AS race WHERE " IS_IN_RANGE " AND " IS_TAKEN ")",
        "REPLACE INTO main.comparisons SELECT problem, m, device, sms, microseconds, vendor, vendor_microseconds,"
        " max(created, coalesce((SELECT max(new.created) FROM main.winners AS new WHERE " IS_IN_RANGE "), 0))"
        " FROM other.comparisons AS race"
        " WHERE NOT EXISTS (SELECT 1 FROM other.winners AS new WHERE " IS_IN_RANGE " AND NOT " IS_TAKEN ")",
        "REPLACE INTO main.winners SELECT * FROM other.winners AS new WHERE " IS_TAKEN,
    };
    bool written = true;
    for (size_t i = 0; written && i < GJ_COUNT(steps); i++)
        written = gj_run(store, gj_statement(store, steps[i], "i", (int64_t)spares_final));
    return written;
}

gemm_jit_status gj_store_merge(gj_store *store, gj_image image, bool spares_final) {
    static const char *const steps[] = {
        "BEGIN", // not IMMEDIATE, which would try to lock the read-only image too
        "REPLACE INTO main.binaries SELECT * FROM other.binaries",
        "REPLACE INTO main.measurements SELECT * FROM other.measurements",
    };
    gj_lock(&store->lock);
    bool attached = gj_run_sql(store, "ATTACH ':memory:' AS other") && store->sqlite &&
                    gj_attach_image(store->sqlite, "other", image);
    bool written = attached;
    for (size_t i = 0; written && i < GJ_COUNT(steps); i++)
        written = gj_run_sql(store, steps[i]);
    if (written && merge_winners(store, spares_final) && gj_trim_binaries(store))
        gj_run_sql(store, "COMMIT");
    gj_run_sql(store, "DETACH other");
    gj_unlock(&store->lock);
    GJ_TRY(gj_store_status(store));
    return attached ? GEMM_JIT_OK : GJ_FAIL_MEMORY();
}
