#include "db/store.h"

#include <stdio.h>
#include <string.h>
#include <time.h>

#include "core/problem_text.h"
#include "db/connection.h"

enum {
    WINNER_TEXTS = 6
};

// A binary is only as sound as the recipe that launches it.
static gj_hash winner_checksum(const gj_winner *winner) {
    gj_hash sum = winner->binary;
    gj_hash_add_text(&sum, winner->recipe);
    return sum;
}

static gj_hash binary_checksum(const gj_hash *id, const void *code, size_t size) {
    gj_hash sum = *id;
    gj_hash_add(&sum, code, size);
    return sum;
}

static gj_hash hash_from(const char *text) {
    gj_hash hash;
    snprintf(hash.text, sizeof hash.text, "%s", text);
    return hash;
}

// The winner at that place in the order of preference. `texts` holds its strings.
static bool read_winner(gj_store *store, const gj_machine *machine, const gj_problem *problem, int64_t place,
                        gj_winner *winner, char *texts[WINNER_TEXTS], bool *sound) {
    pthread_mutex_lock(&store->lock);
    sqlite3_stmt *row =
        gj_statement(store,
                     "SELECT variant, recipe, compiler, compiler_identity, binary, templates, checksum, microseconds,"
                     "  provisional, m_high = ?3 AND device = ?4 AND sms = ?5"
                     " FROM winners WHERE problem = ?1 AND target = ?2"
                     " ORDER BY max(m_high * 1.0 / ?3, ?3 * 1.0 / m_high), device = ?4 AND sms = ?5 DESC,"
                     "  abs(sms - ?5), m_high DESC, device LIMIT 1 OFFSET ?6",
                     "ttitii", gj_problem_format_family(problem).text, machine->target, gj_range_of(problem->m).high,
                     machine->name, (int64_t)machine->sms, place);
    bool found = gj_next_row(row);
    for (int i = 0; found && i < WINNER_TEXTS; i++)
        found = (texts[i] = strdup(gj_column_text(row, i))) != NULL;
    if (found) {
        *winner = (gj_winner){.variant = texts[0],
                              .recipe = texts[1],
                              .compiler = texts[2],
                              .compiler_identity = texts[3],
                              .binary = hash_from(texts[4]),
                              .templates = hash_from(texts[5]),
                              .microseconds = sqlite3_column_double(row, 7),
                              .provisional = sqlite3_column_int(row, 8),
                              .exact = sqlite3_column_int(row, 9)};
        *sound = strcmp(winner_checksum(winner).text, gj_column_text(row, 6)) == 0;
    }
    gj_finish(store, row);
    pthread_mutex_unlock(&store->lock);
    return found;
}

bool gj_store_visit_winners(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                            gj_winner_visitor visit, void *user) {
    bool found = true, accepted = false;
    for (int64_t place = 0; found && !accepted; place++) {
        char *texts[WINNER_TEXTS] = {0};
        gj_winner winner;
        bool sound = false;
        found = read_winner(store, machine, problem, place, &winner, texts, &sound);
        if (found && !sound)
            GJ_WARN(&store->log, "%s holds a damaged winner, which is passed over", store->path);
        accepted = found && sound && visit(user, &winner);
        for (int i = 0; i < WINNER_TEXTS; i++)
            free(texts[i]);
    }
    return accepted;
}

bool gj_store_find_binary(gj_store *store, const gj_hash *id, gj_binary *binary) {
    *binary = (gj_binary){.id = *id};
    pthread_mutex_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(
        store, "SELECT code, checksum, registers, spill_bytes, serialized FROM binaries WHERE id = ?", "t", id->text);
    if (gj_next_row(row)) {
        const void *code = sqlite3_column_blob(row, 0);
        size_t size = (size_t)sqlite3_column_bytes(row, 0);
        if (!code || strcmp(binary_checksum(id, code, size).text, gj_column_text(row, 1)) != 0) {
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
    pthread_mutex_unlock(&store->lock);
    return binary->code != NULL;
}

bool gj_store_knows_fault(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                          const gj_hash *kernel) {
    pthread_mutex_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(
        store, "SELECT 1 FROM measurements WHERE problem = ? AND kernel = ? AND device = ? AND fault IS NOT NULL",
        "ttt", gj_problem_format_family(problem).text, kernel->text, machine->name);
    bool known = gj_next_row(row);
    gj_finish(store, row);
    pthread_mutex_unlock(&store->lock);
    return known;
}

static bool run(gj_store *store, sqlite3_stmt *statement) {
    gj_next_row(statement);
    return gj_finish(store, statement);
}

static bool write_binary(gj_store *store, const gj_machine *machine, const gj_binary *binary) {
    return run(store,
               gj_statement(store, "REPLACE INTO binaries VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "ttiiitbi", binary->id.text,
                            machine->target, (int64_t)binary->registers, (int64_t)binary->spill_bytes,
                            (int64_t)binary->serialized, binary_checksum(&binary->id, binary->code, binary->size).text,
                            (const void *)binary->code, binary->size, (int64_t)time(NULL)));
}

static bool write_measurement(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                              const gj_measurement *measured) {
    return run(store, gj_statement(store, "REPLACE INTO measurements VALUES (?, ?, ?, ?, ?, ?, nullif(?, 0), ?, ?)",
                                   "titittdti", gj_problem_format_family(problem).text, problem->m, machine->name,
                                   (int64_t)machine->sms, measured->variant, measured->kernel.text,
                                   measured->microseconds, measured->fault, (int64_t)time(NULL)));
}

static bool write_winner(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                         const gj_winner *winner) {
    gj_range range = gj_range_of(problem->m);
    return run(store,
               gj_statement(store, "REPLACE INTO winners VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                            "tiittiitditttttti", gj_problem_format_family(problem).text, range.low, range.high,
                            machine->target, machine->name, (int64_t)machine->sms, problem->m, winner->variant,
                            winner->microseconds, (int64_t)winner->provisional, winner->binary.text, winner->recipe,
                            winner_checksum(winner).text, winner->templates.text, winner->compiler,
                            winner->compiler_identity, (int64_t)time(NULL)));
}

static bool write_findings(gj_store *store, const gj_machine *machine, const gj_problem *problem,
                           const gj_findings *findings) {
    bool written = run(store, gj_statement(store, "BEGIN IMMEDIATE", ""));
    for (size_t i = 0; written && i < findings->binary_count; i++)
        written = write_binary(store, machine, findings->binaries[i]);
    for (size_t i = 0; written && i < findings->measurement_count; i++)
        written = write_measurement(store, machine, problem, &findings->measurements[i]);
    if (written && findings->winner)
        written = write_winner(store, machine, problem, findings->winner);
    return written && run(store, gj_statement(store, "COMMIT", ""));
}

void gj_store_save(gj_store *store, const gj_machine *machine, const gj_problem *problem, const gj_findings *findings) {
    if (!findings->binary_count && !findings->measurement_count && !findings->winner)
        return;
    pthread_mutex_lock(&store->lock);
    bool was_file = store->is_file;
    if (!write_findings(store, machine, problem, findings) && was_file && !store->is_file)
        write_findings(store, machine, problem, findings);
    pthread_mutex_unlock(&store->lock);
}

void gj_store_add_miss(gj_store *store, const gj_machine *machine, const gj_problem *problem) {
    pthread_mutex_lock(&store->lock);
    run(store, gj_statement(store,
                            "INSERT INTO misses VALUES (?, ?, ?, 1)"
                            " ON CONFLICT (problem, device, sms) DO UPDATE SET count = count + 1",
                            "tti", gj_problem_format(problem).text, machine->name, (int64_t)machine->sms));
    pthread_mutex_unlock(&store->lock);
}

void gj_store_visit_misses(gj_store *store, const gj_machine *machine,
                           void (*visit)(void *user, const char *problem, int64_t count), void *user) {
    pthread_mutex_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(
        store, "SELECT problem, count FROM misses WHERE device = ? AND sms = ? ORDER BY count DESC, problem", "ti",
        machine->name, (int64_t)machine->sms);
    while (gj_next_row(row))
        visit(user, gj_column_text(row, 0), sqlite3_column_int64(row, 1));
    gj_finish(store, row);
    pthread_mutex_unlock(&store->lock);
}

gj_store_counts gj_store_count(gj_store *store) {
    gj_store_counts counts = {0};
    pthread_mutex_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store,
                                     "SELECT (SELECT count(*) FROM winners), (SELECT count(*) FROM binaries),"
                                     " (SELECT count(*) FROM measurements), (SELECT count(*) FROM misses)",
                                     "");
    if (gj_next_row(row))
        counts = (gj_store_counts){sqlite3_column_int64(row, 0), sqlite3_column_int64(row, 1),
                                   sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
    gj_finish(store, row);
    pthread_mutex_unlock(&store->lock);
    return counts;
}
