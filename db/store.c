#include "db/store.h"

#include <string.h>
#include <time.h>

#include "core/problem/problem_text.h"
#include "db/rows.h"

// The winner at that place in the order of preference.
static bool read_winner(gj_store *store, const gj_machine *machine, const gj_problem *problem, int64_t place,
                        gj_winner *winner, bool *sound) {
#define IS_OWN "(device = ?3 AND sms = ?4)"
    gj_targets serving = gj_serving_targets(machine->target);
    gj_lock(&store->lock);
    sqlite3_stmt *row =
        gj_statement(store,
                     "SELECT " GJ_WINNER_COLUMNS ", m_high = ?2 AND " IS_OWN ", sms, memory_rate, device = ?3, target"
                     " FROM winners WHERE problem = ?1 AND target IN (?6, ?7, ?8, ?9)"
                     " ORDER BY max(m_high * 1.0 / ?2, ?2 * 1.0 / m_high), " IS_OWN " DESC,"
                     "  CASE WHEN " IS_OWN " THEN NOT pinned ELSE microseconds = 0 END, abs(sms - ?4), m_high DESC,"
                     "  CASE target WHEN ?6 THEN 0 WHEN ?7 THEN 1 WHEN ?8 THEN 2 ELSE 3 END, device LIMIT 1 OFFSET ?5",
                     "titiitttt", gj_problem_format_family(problem).text, gj_range_of(problem->m).high, machine->name,
                     (int64_t)machine->sms, place, GJ_EACH_TARGET(serving));
    bool found = gj_next_row(row);
    if (found) {
        *sound = gj_read_winner(row, winner);
        winner->exact = sqlite3_column_int(row, GJ_WINNER_COLUMN_COUNT);
        winner->sms = sqlite3_column_int(row, GJ_WINNER_COLUMN_COUNT + 1);
        winner->memory_bytes_per_second = sqlite3_column_int64(row, GJ_WINNER_COLUMN_COUNT + 2);
        winner->is_of_this_device = sqlite3_column_int(row, GJ_WINNER_COLUMN_COUNT + 3);
        gj_copy_printable(winner->target, sizeof winner->target, gj_column_text(row, GJ_WINNER_COLUMN_COUNT + 4));
    }
    if (!gj_finish(store, row) && found) { // a column that could not be read looks empty
        free((char *)winner->recipe);
        found = false;
    }
    gj_unlock(&store->lock);
    return found;
}

bool gj_store_visit_winners(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                            gj_winner_visitor visit, void *user) {
    gj_winner winner;
    bool sound, accepted = false;
    for (int64_t place = 0; !accepted && read_winner(store, machine, problem, place, &winner, &sound); place++) {
        if (!sound)
            GJ_WARN(&store->log, "%s holds a damaged winner, which is passed over", store->path);
        accepted = sound && visit(user, &winner);
        free((char *)winner.recipe);
    }
    return accepted;
}

bool gj_store_find_binary(gj_store *store, const gj_hash *id, gj_binary *binary) {
    *binary = (gj_binary){.id = *id};
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(
        store, "SELECT code, checksum, registers, spill_bytes, serialized FROM binaries WHERE id = ?", "t", id->text);
    if (gj_next_row(row)) {
        const void *code = sqlite3_column_blob(row, 0);
        size_t size = (size_t)sqlite3_column_bytes(row, 0);
        if (!code || strcmp(gj_binary_checksum(id, code, size).text, gj_column_text(row, 1)) != 0) {
            GJ_WARN(&store->log, "%s holds a damaged binary, which is passed over", store->path);
        } else if ((binary->code = malloc(size))) {
            memcpy(binary->code, code, size);
            binary->size = size;
            binary->registers = sqlite3_column_int(row, 2);
            binary->spill_bytes = sqlite3_column_int(row, 3);
            binary->serialized = sqlite3_column_int(row, 4);
        }
    }
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return binary->code != NULL;
}

bool gj_store_knows_fault(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                          const gj_hash *kernel) {
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(
        store, "SELECT 1 FROM measurements WHERE problem = ? AND kernel = ? AND device = ? AND fault IS NOT NULL",
        "ttt", gj_problem_format_family(problem).text, kernel->text, machine->name);
    bool known = gj_next_row(row);
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return known;
}

double gj_store_time_of(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_hash *kernel) {
#define FASTEST "SELECT min(microseconds) FROM measurements WHERE problem = ? AND device = ? AND sms = ? AND m = ?"
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store, kernel ? FASTEST " AND kernel = ?" : FASTEST, kernel ? "ttiit" : "ttii",
                                     gj_problem_format_family(problem).text, machine->name, (int64_t)machine->sms,
                                     problem->m, kernel ? kernel->text : NULL);
    double microseconds = gj_next_row(row) ? sqlite3_column_double(row, 0) : 0;
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return microseconds;
}

double gj_store_gain(gj_store *store, const gj_machine *machine, const gj_problem *problem, int64_t since) {
    gj_range range = gj_range_of(problem->m);
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store,
                                     "SELECT vendor_microseconds / microseconds FROM comparisons"
                                     " WHERE (problem, device, sms) = (?1, ?2, ?3) AND m BETWEEN ?4 AND ?5"
                                     " AND created >= ?6 AND NOT EXISTS (SELECT 1 FROM winners"
                                     "  WHERE (problem, device, sms, m_high) = (?1, ?2, ?3, ?5) AND target <> ?7"
                                     "  AND created > ?6) ORDER BY created DESC, rowid DESC LIMIT 1",
                                     "ttiiiit", gj_problem_format_family(problem).text, machine->name,
                                     (int64_t)machine->sms, range.low, range.high, since, machine->target);
    double gain = gj_next_row(row) ? sqlite3_column_double(row, 0) : 0;
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return gain > 0 ? gain : 0;
}

static bool write_measurement(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                              const gj_measurement *measured) {
    return gj_run(store, gj_statement(store, "REPLACE INTO measurements VALUES (?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?)",
                                      "titittdti", gj_problem_format_family(problem).text, problem->m, machine->name,
                                      (int64_t)machine->sms, measured->variant, measured->kernel.text,
                                      measured->microseconds, measured->fault, (int64_t)time(NULL)));
}

static bool write_findings(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                           const gj_findings *findings) {
    bool written = gj_run_sql(store, "BEGIN IMMEDIATE");
    for (size_t i = 0; written && i < findings->binary_count; i++)
        written = gj_write_binary(store, machine->target, findings->binaries[i]);
    for (size_t i = 0; written && i < findings->measurement_count; i++)
        written = write_measurement(store, machine, problem, &findings->measurements[i]);
    bool is_taken = true;
    if (written && findings->winner)
        written = gj_write_winner(store, machine, problem, findings->winner, &is_taken);
    if (written && findings->comparison && is_taken)
        written = gj_write_comparison(store, machine, problem, findings->comparison);
    if (written && findings->binary_count)
        written = gj_trim_binaries(store);
    return written && gj_run_sql(store, "COMMIT");
}

void gj_store_save(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_findings *findings) {
    if (!findings->binary_count && !findings->measurement_count && !findings->winner && !findings->comparison)
        return;
    gj_lock(&store->lock);
    if (findings->winner)
        gj_note_stored_size(store, problem->n, problem->k);
    bool was_file = store->is_file;
    if (!write_findings(store, machine, problem, findings) && was_file && !store->is_file)
        write_findings(store, machine, problem, findings);
    gj_unlock(&store->lock);
}

void gj_store_add_misses(gj_store *store, const gj_machine *machine, const gj_problem *problems, size_t count) {
    gj_lock(&store->lock);
    bool written = gj_run_sql(store, "BEGIN IMMEDIATE");
    for (size_t i = 0; written && i < count; i++)
        written = gj_run(store, gj_statement(store,
                                             "INSERT INTO misses VALUES (?, ?, ?, 1)"
                                             " ON CONFLICT (problem, device, sms) DO UPDATE SET count = count + 1",
                                             "tti", gj_problem_format(&problems[i]).text, machine->name,
                                             (int64_t)machine->sms));
    if (written)
        gj_run_sql(store, "COMMIT");
    gj_unlock(&store->lock);
}

void gj_store_visit_misses(gj_store *store, const gj_machine *machine,
                           void (*visit)(void *user, const char *problem, int64_t count), void *user) {
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store,
                                     "SELECT problem, count FROM misses WHERE ?1 IS NULL OR (device = ?1 AND sms = ?2)"
                                     " ORDER BY count DESC, problem",
                                     "ti", machine ? machine->name : NULL, (int64_t)(machine ? machine->sms : 0));
    while (gj_next_row(row))
        visit(user, gj_column_text(row, 0), sqlite3_column_int64(row, 1));
    gj_finish(store, row);
    gj_unlock(&store->lock);
}

gj_store_counts gj_store_count(gj_store *store) {
    gj_store_counts counts = {0};
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store,
                                     "SELECT (SELECT count(*) FROM winners), (SELECT count(*) FROM binaries),"
                                     " (SELECT total(length(code)) FROM binaries),"
                                     " (SELECT count(*) FROM measurements), (SELECT count(*) FROM misses)",
                                     "");
    if (gj_next_row(row))
        counts =
            (gj_store_counts){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1), sqlite3_column_int64(row, 2),
                              sqlite3_column_int64(row, 3), sqlite3_column_int64(row, 4)};
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return counts;
}
