#include "db/connection.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

enum {
    APPLICATION_ID = 0x474A4954, // "GJIT"
    SCHEMA_VERSION = 2
};

static const char SCHEMA[] =
    "CREATE TABLE binaries (id TEXT PRIMARY KEY, target TEXT NOT NULL, registers INTEGER NOT NULL,"
    "  spill_bytes INTEGER NOT NULL, serialized INTEGER NOT NULL, checksum TEXT NOT NULL, code BLOB NOT NULL,"
    "  created INTEGER NOT NULL);"
    "CREATE TABLE winners (problem TEXT NOT NULL, m_low INTEGER NOT NULL, m_high INTEGER NOT NULL,"
    "  target TEXT NOT NULL, device TEXT NOT NULL, sms INTEGER NOT NULL, memory_rate INTEGER NOT NULL,"
    "  variant TEXT NOT NULL, pinned INTEGER NOT NULL,"
    "  m INTEGER NOT NULL, microseconds REAL NOT NULL, untuned_microseconds REAL NOT NULL, budget REAL NOT NULL,"
    "  provisional INTEGER NOT NULL, timed_kernel TEXT NOT NULL, timed_templates TEXT NOT NULL,"
    "  timed_compiler TEXT NOT NULL,"
    "  binary TEXT NOT NULL, recipe TEXT NOT NULL, checksum TEXT NOT NULL, templates TEXT NOT NULL,"
    "  compiler TEXT NOT NULL, compiler_identity TEXT NOT NULL,"
    "  created INTEGER NOT NULL, PRIMARY KEY (problem, target, m_high, device, sms));"
    "CREATE TABLE measurements (problem TEXT NOT NULL, m INTEGER NOT NULL, device TEXT NOT NULL, sms INTEGER NOT NULL,"
    "  variant TEXT NOT NULL, kernel TEXT NOT NULL, microseconds REAL, fault TEXT, created INTEGER NOT NULL,"
    "  PRIMARY KEY (problem, kernel, device, sms, m));"
    "CREATE TABLE misses (problem TEXT NOT NULL, device TEXT NOT NULL, sms INTEGER NOT NULL, count INTEGER NOT NULL,"
    "  PRIMARY KEY (problem, device, sms));"
    "CREATE TABLE comparisons (problem TEXT NOT NULL, m INTEGER NOT NULL, device TEXT NOT NULL, sms INTEGER NOT NULL,"
    "  microseconds REAL NOT NULL, vendor TEXT NOT NULL, vendor_microseconds REAL NOT NULL, created INTEGER NOT NULL,"
    "  PRIMARY KEY (problem, device, sms, m));"
    "CREATE TABLE limits (binary_bytes INTEGER NOT NULL);"
    "INSERT INTO limits VALUES (1 << 30);"
    "CREATE TABLE links (setup TEXT PRIMARY KEY, copies_arrive INTEGER NOT NULL, stores_arrive INTEGER NOT NULL,"
    "  one_way REAL NOT NULL, both_ways REAL NOT NULL, latency REAL NOT NULL, fault TEXT NOT NULL,"
    "  created INTEGER NOT NULL);";

static bool lacks_memory(sqlite3 *sqlite) {
    return sqlite3_errcode(sqlite) == SQLITE_NOMEM || sqlite3_extended_errcode(sqlite) == SQLITE_IOERR_NOMEM;
}

static gemm_jit_status sqlite_failure(sqlite3 *sqlite) {
    return lacks_memory(sqlite) ? GJ_FAIL_MEMORY() : GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "%s", sqlite3_errmsg(sqlite));
}

static gemm_jit_status execute(sqlite3 *sqlite, const char *sql) {
    return sqlite3_exec(sqlite, sql, NULL, NULL, NULL) == SQLITE_OK ? GEMM_JIT_OK : sqlite_failure(sqlite);
}

// An empty file is version 0.
static gemm_jit_status read_version(sqlite3 *sqlite, int *version) {
    sqlite3_stmt *statement = NULL;
    sqlite3_prepare_v2(sqlite,
                       "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
                       " FROM pragma_application_id, pragma_user_version",
                       -1, &statement, NULL);
    gemm_jit_status status = gj_next_row(statement) ? GEMM_JIT_OK : sqlite_failure(sqlite);
    if (!status) {
        *version = sqlite3_column_int(statement, 1);
        bool empty = *version == 0 && sqlite3_column_int(statement, 2) == 0;
        if (!empty && (sqlite3_column_int(statement, 0) != APPLICATION_ID || *version < SCHEMA_VERSION))
            status = GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "it is not a gemm-jit database");
        else if (*version > SCHEMA_VERSION)
            status = GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "it is newer (schema version %d) than this library (%d)",
                             *version, SCHEMA_VERSION);
    }
    sqlite3_finalize(statement);
    return status;
}

static gemm_jit_status create_schema(sqlite3 *sqlite) {
    int version;
    GJ_TRY(read_version(sqlite, &version));
    if (version)
        return GEMM_JIT_OK;
    GJ_TRY(execute(sqlite, "BEGIN IMMEDIATE"));
    GJ_TRY(read_version(sqlite, &version)); // another process may have got there first
    GJ_TRY(version ? GEMM_JIT_OK : execute(sqlite, SCHEMA));
    char stamp[96];
    snprintf(stamp, sizeof stamp, "PRAGMA application_id = %d; PRAGMA user_version = %d; COMMIT", APPLICATION_ID,
             SCHEMA_VERSION);
    return execute(sqlite, stamp);
}

// The journal is SQLite's default, not WAL, so that a network file system is safe too.
static gemm_jit_status open_sqlite(gj_store *store, const char *name, int flags) {
    if (sqlite3_open_v2(name, &store->sqlite, flags | SQLITE_OPEN_NOMUTEX, NULL) != SQLITE_OK)
        return sqlite_failure(store->sqlite);
    gj_lock_watch(&store->lock, store->sqlite);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_connect_for_writing(gj_store *store, const char *name) {
    GJ_TRY(open_sqlite(store, name, SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE));
    GJ_TRY(execute(store->sqlite, "PRAGMA trusted_schema = OFF; PRAGMA synchronous = NORMAL"));
    return create_schema(store->sqlite);
}

static void warn_once(gj_store *store, const char *cause) {
    if (store->failure[0])
        return;
    atomic_store(&store->is_shared, false);
    snprintf(store->failure, sizeof store->failure, "the database %.512s cannot be %s (%.256s)", store->path,
             store->is_table ? "read" : "used", cause);
    GJ_WARN(&store->log, "%s; new results stay in memory", store->failure);
}

void gj_disconnect(gj_store *store) {
    for (sqlite3_stmt *kept; store->sqlite && (kept = sqlite3_next_stmt(store->sqlite, NULL));)
        sqlite3_finalize(kept);
    sqlite3_close(store->sqlite);
    store->sqlite = NULL;
}

void gj_fall_back_to_memory(gj_store *store) {
    bool was_file = store->is_file;
    warn_once(store, gemm_jit_last_error());
    gj_disconnect(store);
    store->is_file = false;
    if (was_file && gj_connect_for_writing(store, ":memory:"))
        gj_disconnect(store);
}

static gemm_jit_status open_file(gj_store *store) {
    struct stat file;
    if (stat(store->path, &file) != 0)
        return GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "%s", strerror(errno));
    // "immutable" takes no locks, and can only be given in a URI.
    sqlite3_str *uri = sqlite3_str_new(NULL);
    sqlite3_str_appendall(uri, "file:");
    for (const char *at = store->path; *at; at++)
        sqlite3_str_appendf(uri, "%%%02X", (unsigned char)*at);
    sqlite3_str_appendall(uri, "?immutable=1");
    char *name = sqlite3_str_finish(uri);
    gemm_jit_status status = name ? open_sqlite(store, name, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI) : GJ_FAIL_MEMORY();
    sqlite3_free(name);
    return status;
}

bool gj_attach_image(sqlite3 *sqlite, const char *schema, gj_image image) {
    sqlite3_int64 size = (sqlite3_int64)image.size;
    return sqlite3_deserialize(sqlite, schema, image.bytes, size, size, SQLITE_DESERIALIZE_READONLY) == SQLITE_OK;
}

gemm_jit_status gj_connect_for_reading(gj_store *store, const gj_image *image) {
    GJ_TRY(image ? open_sqlite(store, ":memory:", SQLITE_OPEN_READWRITE) : open_file(store));
    if (image && !gj_attach_image(store->sqlite, "main", *image))
        return sqlite_failure(store->sqlite);
    // The file may be anyone's, and a view under a table's name could run for ever.
    sqlite3_db_config(store->sqlite, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
    sqlite3_db_config(store->sqlite, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
    int version;
    GJ_TRY(read_version(store->sqlite, &version));
    return version ? GEMM_JIT_OK : GJ_FAIL(GEMM_JIT_DATABASE_ERROR, "it is empty");
}

// Preparing a statement takes longer than running it, so a finished one serves the next with the same text.
static sqlite3_stmt *prepare(gj_store *store, const char *sql) {
    sqlite3_stmt *statement = NULL;
    while (store->sqlite && (statement = sqlite3_next_stmt(store->sqlite, statement)))
        if (!sqlite3_stmt_busy(statement) && strcmp(sqlite3_sql(statement), sql) == 0)
            return statement;
    if (store->sqlite)
        sqlite3_prepare_v2(store->sqlite, sql, -1, &statement, NULL);
    return statement;
}

sqlite3_stmt *gj_statement(gj_store *store, const char *sql, const char *types, ...) {
    sqlite3_stmt *statement = prepare(store, sql);
    if (!statement)
        return NULL;
    va_list values;
    va_start(values, types);
    bool is_bound = true;
    for (int i = 1; *types; i++, types++) {
        if (*types == 't') {
            const char *text = va_arg(values, const char *);
            is_bound &= sqlite3_bind_text(statement, i, text, -1, SQLITE_TRANSIENT) != SQLITE_NOMEM;
        } else if (*types == 'i') {
            sqlite3_bind_int64(statement, i, va_arg(values, int64_t));
        } else if (*types == 'd') {
            sqlite3_bind_double(statement, i, va_arg(values, double));
        } else {
            const void *bytes = va_arg(values, const void *);
            sqlite3_bind_blob64(statement, i, bytes, va_arg(values, size_t), SQLITE_STATIC);
        }
    }
    va_end(values);
    if (is_bound)
        return statement;
    sqlite3_finalize(statement);
    return NULL;
}

bool gj_next_row(sqlite3_stmt *statement) {
    return statement && sqlite3_step(statement) == SQLITE_ROW;
}

bool gj_finish(gj_store *store, sqlite3_stmt *statement) {
    if (!store->sqlite || (statement && sqlite3_reset(statement) == SQLITE_OK))
        return true;
    // What can still be read is still worth reading: the context itself remembers what it cannot write.
    int code = sqlite3_errcode(store->sqlite);
    bool was_memory = lacks_memory(store->sqlite) || code == SQLITE_OK; // a failure to bind leaves no code
    gj_set_message("%s", was_memory ? "out of memory" : sqlite3_errmsg(store->sqlite));
    if (store->is_table || was_memory || code == SQLITE_READONLY || code == SQLITE_FULL) {
        warn_once(store, gemm_jit_last_error());
        sqlite3_exec(store->sqlite, "ROLLBACK", NULL, NULL, NULL);
        if (store->is_table || sqlite3_get_autocommit(store->sqlite)) // or else it would keep the file locked
            return false;
    }
    gj_fall_back_to_memory(store);
    return false;
}

bool gj_run(gj_store *store, sqlite3_stmt *statement) {
    gj_next_row(statement);
    return gj_finish(store, statement);
}

bool gj_run_sql(gj_store *store, const char *sql) {
    return gj_run(store, gj_statement(store, sql, ""));
}

const char *gj_column_text(sqlite3_stmt *statement, int column) {
    const unsigned char *text = sqlite3_column_text(statement, column);
    return text ? (const char *)text : "";
}
