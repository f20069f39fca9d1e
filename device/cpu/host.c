#include "device/cpu/host.h"

#include <stdio.h>
#include <string.h>

static const char *host_target(void) {
#if defined(__x86_64__)
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma"))
        return "x86-64";
    if (!__builtin_cpu_supports("avx512f") || !__builtin_cpu_supports("avx512bw") ||
        !__builtin_cpu_supports("avx512dq") || !__builtin_cpu_supports("avx512vl"))
        return "x86-64-v3";
    return "x86-64-v4";
#elif defined(__aarch64__)
    return "aarch64";
#else
#error "the cpu back end knows x86-64 and AArch64"
#endif
}

void gj_describe_host(gj_machine *machine) {
    snprintf(machine->target, sizeof machine->target, "%s", host_target());
    snprintf(machine->name, sizeof machine->name, "%s CPU", host_target());
    FILE *file = fopen("/proc/cpuinfo", "re");
    if (!file)
        return;
    _Static_assert(sizeof machine->name == 96, "the width in the format below");
    char line[256];
    while (fgets(line, sizeof line, file) && sscanf(line, "model name : %95[^\n]", machine->name) != 1)
        continue;
    fclose(file);
}
