#include "tools/cli/settings.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "core/util/text.h"
#include "device/device.h"

gemm_jit_status cli_read_backend(const cli_request *request, gemm_jit_backend *id) {
    const gj_backend *backend;
    if (!request->given[CLI_BACKEND])
        return GEMM_JIT_OK;
    GJ_TRY(gj_backend_named(request->given[CLI_BACKEND], &backend));
    *id = backend->id;
    return GEMM_JIT_OK;
}

gemm_jit_status cli_read_count(const cli_request *request, cli_option option, int64_t least, int64_t *count) {
    const char *text = request->given[option];
    if (text && (!gj_parse_integer(text, count) || *count < least || *count > INT32_MAX))
        return GJ_INVALID("%s is '%s': it must be a whole number, from %" PRId64, cli_flag_of(option), text, least);
    return GEMM_JIT_OK;
}

// Each of `letters` stands for `step` times the one before, and the first for 1.
static bool parse_with_unit(const char *text, const char *letters, double step, double *value) {
    char number[32];
    size_t length = (size_t)snprintf(number, sizeof number, "%s", text);
    if (length == 0 || length >= sizeof number)
        return false;
    const char *unit = strchr(letters, tolower((unsigned char)number[length - 1]));
    if (unit)
        number[length - 1] = '\0';
    bool parsed = gj_parse_real(number, value);
    for (; unit && unit > letters; unit--)
        *value *= step;
    return parsed;
}

gemm_jit_status cli_read_seconds(const cli_request *request, cli_option option, double *seconds) {
    const char *text = request->given[option];
    if (text && !(parse_with_unit(text, "smh", 60, seconds) && *seconds > 0 && *seconds < 1e9))
        return GJ_INVALID("%s is '%s': it must be a time above 0, such as 2.5, 90s, 45m or 8h", cli_flag_of(option),
                          text);
    return GEMM_JIT_OK;
}

gemm_jit_status cli_read_bytes(const cli_request *request, cli_option option, int64_t *bytes) {
    const char *text = request->given[option];
    double value;
    if (!text)
        return GEMM_JIT_OK;
    if (!(parse_with_unit(text, "bkmg", 1024, &value) && value >= 0 && value < 0x1p62))
        return GJ_INVALID("%s is '%s': it must be bytes, such as 65536, 200M or 1.5G", cli_flag_of(option), text);
    *bytes = (int64_t)value;
    return GEMM_JIT_OK;
}

gemm_jit_status cli_choose_machine(const cli_request *request, int threads, gj_machine *machine) {
    const char *target = request->given[CLI_TARGET];
    gemm_jit_backend id = GEMM_JIT_BACKEND_DEFAULT;
    *machine = (gj_machine){0};
    GJ_TRY(cli_read_backend(request, &id));
    if (target && id && id != gj_backend_of_target(target))
        return GJ_INVALID("--target %s is no target of --backend %s", target, request->given[CLI_BACKEND]);
    if (target) {
        snprintf(machine->target, sizeof machine->target, "%s", target);
        return GEMM_JIT_OK;
    }
    const gj_backend *backend;
    gj_device *device;
    GJ_TRY(gj_backend_choose(id, &backend));
    GJ_TRY(backend->open(0, threads, &device));
    *machine = device->machine;
    backend->close(device);
    return GEMM_JIT_OK;
}
