#include "db/catalogue.h"

#include "core/problem/problem_text.h"
#include "core/util/array.h"
#include "core/util/text.h"
#include "db/rows.h"

#define OF_WINNER " WHERE (problem, m_high, target, device, sms) = (?, ?, ?, ?, ?)"
#define SAME_WINNER " FROM winners" OF_WINNER

#define OUTCOME_OF_WINNER                                                                                              \
    "SELECT rowid FROM comparisons WHERE (problem, device, sms) = (winners.problem, winners.device, winners.sms) AND " \
    "m BETWEEN winners.m_low AND winners.m_high AND created >= winners.created ORDER BY created DESC, rowid DESC "     \
    "LIMIT 1"

void gj_winner_row_drop_recipe(gj_winner_row *winner_row) {
    free((char *)winner_row->winner.recipe);
    winner_row->winner.recipe = NULL;
}

gemm_jit_status gj_catalogue_add(gj_catalogue *catalogue, const gj_winner_row *winner_row) {
    gj_winner_row *items = gj_array_grow(catalogue->items, catalogue->count, sizeof *items);
    if (!items) {
        free((char *)winner_row->winner.recipe);
        return GJ_FAIL_MEMORY();
    }
    catalogue->items = items;
    items[catalogue->count++] = *winner_row;
    return GEMM_JIT_OK;
}

void gj_catalogue_filter(gj_catalogue *catalogue, bool (*keeps)(void *user, const gj_winner_row *winner_row),
                         void *user) {
    size_t kept = 0;
    for (size_t i = 0; i < catalogue->count; i++) {
        if (keeps(user, &catalogue->items[i]))
            catalogue->items[kept++] = catalogue->items[i];
        else
            free((char *)catalogue->items[i].winner.recipe);
    }
    catalogue->count = kept;
}

void gj_catalogue_free(gj_catalogue *catalogue) {
    for (size_t i = 0; i < catalogue->count; i++)
        free((char *)catalogue->items[i].winner.recipe);
    free(catalogue->items);
    *catalogue = (gj_catalogue){0};
}

static gemm_jit_status unlock(gj_store *store) {
    gj_unlock(&store->lock);
    return gj_store_status(store);
}

// From the columns m, microseconds, vendor_microseconds and vendor.
static gj_comparison read_comparison(sqlite3_stmt *row, int first) {
    gj_comparison comparison = {sqlite3_column_int64(row, first), sqlite3_column_double(row, first + 1),
                                sqlite3_column_double(row, first + 2), ""};
    gj_copy_printable(comparison.vendor, sizeof comparison.vendor, gj_column_text(row, first + 3));
    return comparison;
}

static gemm_jit_status add_row(sqlite3_stmt *row, gj_catalogue *catalogue) {
    gj_winner_row winner_row = {0};
    gj_machine *machine = &winner_row.machine;
    gj_read_winner(row, &winner_row.winner);
    int column = GJ_WINNER_COLUMN_COUNT;
    gj_copy_printable(machine->target, sizeof machine->target, gj_column_text(row, column++));
    gj_copy_printable(machine->name, sizeof machine->name, gj_column_text(row, column++));
    machine->sms = sqlite3_column_int(row, column++);
    machine->memory_bytes_per_second = sqlite3_column_int64(row, column++);
    winner_row.winner.outcome = read_comparison(row, column + 1);
    gemm_jit_status status =
        gj_problem_read_family(&winner_row.problem, gj_column_text(row, column), winner_row.winner.m);
    if (!status)
        return gj_catalogue_add(catalogue, &winner_row);
    free((char *)winner_row.winner.recipe);
    return status;
}

static int by_size(const void *a, const void *b) {
    const gj_winner_row *first = a, *second = b;
    const gj_machine *one = &first->machine, *other = &second->machine;
    int64_t order[] = {strcmp(one->target, other->target), strcmp(one->name, other->name), one->sms - other->sms,
                       first->problem.n - second->problem.n, first->problem.k - second->problem.k};
    for (size_t i = 0; i < GJ_COUNT(order); i++)
        if (order[i])
            return order[i] < 0 ? -1 : 1;
    int family =
        strcmp(gj_problem_format_family(&first->problem).text, gj_problem_format_family(&second->problem).text);
    return family ? family : (first->problem.m > second->problem.m) - (first->problem.m < second->problem.m);
}

gemm_jit_status gj_store_list(gj_store *store, const char *target, gj_catalogue *catalogue) {
    size_t first = catalogue->count;
    gemm_jit_status status = GEMM_JIT_OK;
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store,
                                     "SELECT " GJ_WINNER_COLUMNS ", target, device, sms, memory_rate, problem,"
                                     " race_m, ours, theirs, vendor FROM winners LEFT JOIN"
                                     " (SELECT rowid AS race, m AS race_m, microseconds AS ours,"
                                     "  vendor_microseconds AS theirs, vendor FROM comparisons)"
                                     " ON race = (" OUTCOME_OF_WINNER ")",
                                     "");
    while (!status && gj_next_row(row))
        if (!target || gj_same_architecture(gj_column_text(row, GJ_WINNER_COLUMN_COUNT), target))
            status = add_row(row, catalogue);
    gj_finish(store, row);
    GJ_TRY(unlock(store));
    if (status)
        return GJ_FAIL(status, "%s holds a winner that cannot be read: %s", store->path, gemm_jit_last_error());
    if (catalogue->count > first)
        qsort(catalogue->items + first, catalogue->count - first, sizeof *catalogue->items, by_size);
    return GEMM_JIT_OK;
}

static sqlite3_stmt *about(gj_store *store, const char *sql, const gj_winner_row *winner_row) {
    const gj_machine *machine = &winner_row->machine;
    return gj_statement(store, sql, "titti", gj_problem_format_family(&winner_row->problem).text,
                        gj_range_of(winner_row->problem.m).high, machine->target, machine->name, (int64_t)machine->sms);
}

// The choice has been made, so what would protect the winner that is held is taken from it.
static bool put(gj_store *store, const gj_winner_row *winner_row, bool is_held) {
    const gj_winner *winner = &winner_row->winner;
    return (!is_held ||
            gj_run(store, about(store, "UPDATE winners SET pinned = 0, timed_templates = ''" OF_WINNER, winner_row))) &&
           gj_write_winner(store, &winner_row->machine, &winner_row->problem, winner, NULL) &&
           (!winner->outcome.m ||
            gj_write_comparison(store, &winner_row->machine, &winner_row->problem, &winner->outcome));
}

static bool merge(gj_store *store, const gj_winner_row *winner_row, const gj_offer *offer, gj_merge_counts *counts) {
    gj_winner_row held = {.problem = winner_row->problem, .machine = winner_row->machine};
    sqlite3_stmt *row = about(store, "SELECT " GJ_WINNER_COLUMNS ", memory_rate" SAME_WINNER, winner_row);
    bool is_held = gj_next_row(row);
    if (is_held) {
        gj_read_winner(row, &held.winner);
        held.problem.m = held.winner.m;
        held.machine.memory_bytes_per_second = sqlite3_column_int64(row, GJ_WINNER_COLUMN_COUNT);
    }
    bool takes = !is_held || !offer->prefers || offer->prefers(offer->user, winner_row, &held);
    free((char *)held.winner.recipe);
    ++*(!takes ? &counts->kept : is_held ? &counts->replaced : &counts->added);
    return gj_finish(store, row) && (!takes || put(store, winner_row, is_held));
}

gemm_jit_status gj_store_offer(gj_store *store, const gj_offer *offer, gj_merge_counts *counts) {
    *counts = (gj_merge_counts){0};
    gj_lock(&store->lock);
    bool written = gj_run_sql(store, "BEGIN IMMEDIATE");
    for (size_t i = 0; written && i < offer->winners->count; i++)
        written = merge(store, &offer->winners->items[i], offer, counts);
    for (size_t i = 0; written && i < offer->binary_count; i++)
        written = gj_write_binary(store, offer->binaries[i].target, &offer->binaries[i].binary);
    if (written && gj_trim_binaries(store))
        gj_run_sql(store, "COMMIT");
    return unlock(store);
}

static sqlite3_stmt *about_range(gj_store *store, const char *sql, const gj_winner_row *winner_row) {
    gj_range range = gj_range_of(winner_row->problem.m);
    return gj_statement(store, sql, "ttiiii", gj_problem_format_family(&winner_row->problem).text,
                        winner_row->machine.name, (int64_t)winner_row->machine.sms, range.low, range.high,
                        winner_row->problem.m);
}

#define IN_RANGE " WHERE (problem, device, sms) = (?, ?, ?) AND m BETWEEN ? AND ?"

static bool forget(gj_store *store, const gj_winner_row *winner_row) {
    return gj_run(store, about(store, "DELETE" SAME_WINNER, winner_row)) &&
           gj_run(store, about_range(store, "DELETE FROM measurements" IN_RANGE, winner_row)) &&
           gj_run(store, about_range(store, "DELETE FROM comparisons" IN_RANGE, winner_row));
}

gemm_jit_status gj_store_forget(gj_store *store, const gj_catalogue *winners) {
    gj_lock(&store->lock);
    bool written = gj_run_sql(store, "BEGIN IMMEDIATE");
    for (size_t i = 0; written && i < winners->count; i++)
        written = forget(store, &winners->items[i]);
    if (written)
        gj_run_sql(store, "COMMIT");
    return unlock(store);
}

gemm_jit_status gj_store_prune(gj_store *store, int64_t binary_bytes) {
    static const char *const steps[] = {
        "UPDATE winners SET binary = '', recipe = '', checksum = '' WHERE binary IN (SELECT id FROM"
        " (SELECT id, pinned, sum(bytes) OVER (ORDER BY pinned DESC, used DESC, id) AS so_far FROM"
        "  (SELECT id, length(code) AS bytes, max(pinned) AS pinned, max(winners.created) AS used"
        "   FROM binaries JOIN winners ON binary = id GROUP BY id)), limits"
        " WHERE NOT pinned AND so_far > binary_bytes)",
        ("DELETE FROM binaries WHERE id NOT IN (SELECT binary FROM winners) AND " GJ_IS_CANDIDATE),
        "DELETE FROM measurements WHERE fault IS NULL",
        "COMMIT",
        "VACUUM",
    };
    gj_lock(&store->lock);
    bool written =
        gj_run_sql(store, "BEGIN IMMEDIATE") &&
        gj_run(store, gj_statement(store, "UPDATE limits SET binary_bytes = ?1 WHERE ?1 >= 0", "i", binary_bytes));
    for (size_t i = 0; written && i < GJ_COUNT(steps); i++)
        written = gj_run_sql(store, steps[i]);
    return unlock(store);
}

// The SQL function range_key(problem): its family, and the top of its range.
static void range_key(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    const char *text = (const char *)sqlite3_value_text(values[0]);
    gj_problem problem = gj_problem_blank();
    if (text && gj_problem_read(&problem, text) == GEMM_JIT_OK)
        sqlite3_result_text(
            call,
            sqlite3_mprintf("%s %lld", gj_problem_format_family(&problem).text, (long long)gj_range_of(problem.m).high),
            -1, sqlite3_free);
}

// The SQL function has_rival(family, m, target).
static void ask_for_rival(sqlite3_context *call, int count, sqlite3_value **values) {
    (void)count;
    gj_rival_test has_rival = *(gj_rival_test *)sqlite3_user_data(call);
    const char *family = (const char *)sqlite3_value_text(values[0]),
               *target = (const char *)sqlite3_value_text(values[2]);
    gj_problem problem;
    sqlite3_result_int(call, family && target &&
                                 !gj_problem_read_family(&problem, family, sqlite3_value_int64(values[1])) &&
                                 has_rival(target, &problem));
}

gemm_jit_status gj_store_clear_misses(gj_store *store, gj_rival_test has_rival) {
    gj_lock(&store->lock);
    if (store->sqlite) {
        sqlite3_create_function(store->sqlite, "range_key", 1, SQLITE_UTF8, NULL, range_key, NULL, NULL);
        sqlite3_create_function(store->sqlite, "has_rival", 3, SQLITE_UTF8, &has_rival, ask_for_rival, NULL, NULL);
    }
    gj_run(store, gj_statement(store,
                               "DELETE FROM misses WHERE (range_key(problem), device, sms) IN"
                               " (SELECT problem || ' ' || m_high, device, sms FROM winners"
                               "  WHERE provisional <> ? AND (budget > 0 OR pinned)"
                               "  AND (EXISTS (" OUTCOME_OF_WINNER ") OR NOT has_rival(problem, m, target)))",
                               "i", (int64_t)GJ_UNSEARCHED));
    return unlock(store);
}

bool gj_store_find_comparison(gj_store *store, const gj_winner_row *winner_row, gj_comparison *comparison) {
    gj_lock(&store->lock);
    sqlite3_stmt *row = about_range(
        store, "SELECT m, microseconds, vendor_microseconds, vendor FROM comparisons" IN_RANGE " ORDER BY abs(m - ?)",
        winner_row);
    bool found = gj_next_row(row);
    if (found)
        *comparison = read_comparison(row, 0);
    gj_finish(store, row);
    gj_unlock(&store->lock);
    return found;
}
