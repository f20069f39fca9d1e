#include "tests/support/host.h"

#include <pthread.h>
#include <sqlite3.h>

#include "core/util/text.h"

host_log logged;

static void keep_message(void *user, gemm_jit_log_level level, const char *message) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    host_log *log = user;
    pthread_mutex_lock(&lock);
    log->warnings += level == GEMM_JIT_LOG_WARNING;
    gj_append(log->text, sizeof log->text, "%s\n", message);
    pthread_mutex_unlock(&lock);
}

void host_log_clear(void) {
    logged = (host_log){0};
}

gemm_jit_options host_options(gemm_jit_mode mode) {
    static test_path database;
    database = sandbox_path(HOST_DATABASE);
    gemm_jit_options options = GEMM_JIT_OPTIONS_INIT;
    options.backend = GEMM_JIT_BACKEND_CPU;
    options.mode = mode;
    options.threads = 2;
    options.budget = 0.05;
    options.database = database.text;
    options.log = keep_message;
    options.log_user = &logged;
    return options;
}

gemm_jit_context *host_open_with(gemm_jit_options options) {
    gemm_jit_context *context;
    assert_ok(gemm_jit_context_create(&options, &context));
    return context;
}

gemm_jit_context *host_open(gemm_jit_mode mode) {
    return host_open_with(host_options(mode));
}

gemm_jit_status host_multiply(gemm_jit_context *context, test_spec spec, gemm_jit_kernel_info *info) {
    test_product product = product_create(spec);
    gemm_jit_status status = gemm_jit(context, &product.args);
    if (!status)
        status = product_check(&product);
    else if (!product_d_is_untouched(&product))
        status = GJ_FAIL(GEMM_JIT_DEVICE_ERROR, "a call that failed wrote to D");
    if (!status && info)
        status = gemm_jit_query(context, &product.args, info);
    product_destroy(&product);
    return status;
}

gemm_jit_origin host_run(gemm_jit_context *context, test_spec spec) {
    gemm_jit_kernel_info info = GEMM_JIT_KERNEL_INFO_INIT;
    if (host_multiply(context, spec, &info))
        fail_msg("%s: %s", spec_describe(&spec).text, gemm_jit_last_error());
    return info.origin;
}

gemm_jit_origin host_run_afresh(gemm_jit_mode mode, test_spec spec) {
    gemm_jit_context *context = host_open(mode);
    gemm_jit_origin origin = host_run(context, spec);
    gemm_jit_context_destroy(context);
    return origin;
}

gemm_jit_stats host_stats(gemm_jit_context *context) {
    gemm_jit_stats stats = GEMM_JIT_STATS_INIT;
    assert_ok(gemm_jit_get_stats(context, &stats));
    return stats;
}

gemm_jit_status host_refuse_a_megabyte(gj_device *device, size_t bytes, void *stream, void **memory) {
    *memory = NULL;
    return bytes < 1 << 20 ? gj_cpu_backend.allocate(device, bytes, stream, memory) : GJ_FAIL_MEMORY();
}

int64_t host_sql(const char *sql) {
    sqlite3 *sqlite;
    sqlite3_stmt *statement;
    assert_int_equal(sqlite3_open(sandbox_path(HOST_DATABASE).text, &sqlite), SQLITE_OK);
    if (sqlite3_prepare_v2(sqlite, sql, -1, &statement, NULL) != SQLITE_OK)
        fail_msg("%s: %s", sql, sqlite3_errmsg(sqlite));
    int64_t value = sqlite3_step(statement) == SQLITE_ROW ? sqlite3_column_int64(statement, 0) : 0;
    assert_int_equal(sqlite3_finalize(statement), SQLITE_OK);
    sqlite3_close(sqlite);
    return value;
}
