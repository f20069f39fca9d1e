#include "db/sizes.h"

#include <math.h>
#include <stdlib.h>

#include "core/util/system.h"
#include "db/connection.h"
#include "db/store.h"

enum {
    MOST_WINNERS = 1 << 14 // that are read in a few milliseconds
};

static const double LEAST_INTERVAL = 1; // seconds between readings
static const double MOST_SHARE = 0.002; // of the time

// A problem's text begins "MxNxK".
static void note_problem(gj_store *store, const char *text) {
    char *end;
    int64_t n = strtoll(text + (text[0] && text[1] ? 2 : 0), &end, 10);
    gj_note_stored_size(store, n, *end ? strtoll(end + 1, NULL, 10) : 0);
}

static void read_sizes(gj_store *store) {
    double start = gj_now();
    int64_t count = 0;
    gj_lock(&store->lock);
    sqlite3_stmt *row = gj_statement(store, "SELECT problem FROM winners LIMIT ?", "i", (int64_t)MOST_WINNERS);
    for (; gj_next_row(row); count++)
        note_problem(store, gj_column_text(row, 0));
    atomic_store(&store->sizes.is_complete, gj_finish(store, row) && count < MOST_WINNERS);
    gj_unlock(&store->lock);
    bool is_final = store->is_table || count == MOST_WINNERS;
    atomic_store(&store->sizes.good_until,
                 is_final ? INFINITY : start + fmax(LEAST_INTERVAL, (gj_now() - start) / MOST_SHARE));
}

bool gj_store_may_hold(gj_store *store, int64_t n, int64_t k) {
    gj_stored_sizes *sizes = &store->sizes;
    if (gj_now() >= atomic_load(&sizes->good_until)) {
        if (!gj_store_hold(store, 0))
            return true;
        read_sizes(store);
        gj_store_release(store);
    }
    uint64_t bit = gj_bit_of_size(n, k);
    return !atomic_load(&sizes->is_complete) || atomic_load(&sizes->bits[bit / 64]) >> bit % 64 & 1;
}
