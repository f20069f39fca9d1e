#include "tools/cli/exec.h"

#include <limits.h>
#include <stdio.h>
#include <unistd.h>

#include "tools/cublas/variables.h"

enum {
    EXIT_USAGE = 2,
    EXIT_NOT_RUNNABLE = 126, // as from a shell
    EXIT_NOT_FOUND = 127
};

static const struct {
    const char *flag, *variable, *help;
} switches[] = {
    {"--always", GJ_ALWAYS_VARIABLE, "never decline a product for speed, and wait for a compile if need be"},
    {"--reproducible", GJ_REPRODUCIBLE_VARIABLE, "keep each product's first choice, from what is stored"},
    {"--report", GJ_REPORT_VARIABLE, "print at the end which products were ours, and why the others were not"}};

const cli_command cli_exec = {.name = "exec",
                              .summary = "Runs a program with gemm-jit in the place of cuBLAS's products."};

static int print_help(void) {
    printf("Usage: gemm-jit exec [OPTION]... -- COMMAND [ARGUMENT]...\n\n%s\n\nOptions:\n", cli_exec.summary);
    for (size_t i = 0; i < GJ_COUNT(switches); i++)
        printf("  %-17s%s\n", switches[i].flag, switches[i].help);
    return 0;
}

// It lies beside this program in a build and in the Python package.
static gemm_jit_status find_drop_in(char path[PATH_MAX]) {
    static const char *const folders[] = {".", GJ_LIBRARIES_FROM_PROGRAMS};
    char own[PATH_MAX], candidate[2 * PATH_MAX];
    if (!realpath("/proc/self/exe", own))
        return GJ_INVALID("this program cannot find its own file: %s", strerror(errno));
    *strrchr(own, '/') = '\0';
    for (size_t i = 0; i < GJ_COUNT(folders); i++) {
        snprintf(candidate, sizeof candidate, "%s/%s/libgemm_jit_cublas.so", own, folders[i]);
        if (realpath(candidate, path))
            return strpbrk(path, " :") ? GJ_INVALID("LD_PRELOAD cannot name %s, for its space or colon", path)
                                       : GEMM_JIT_OK;
    }
    return GJ_INVALID("libgemm_jit_cublas.so is neither beside this program nor in %s/%s", own, folders[1]);
}

// After what is there, since a sanitizer's runtime must come first.
static gemm_jit_status preload(void) {
    char path[PATH_MAX], *list;
    const char *earlier = getenv("LD_PRELOAD");
    GJ_TRY(find_drop_in(path));
    if (asprintf(&list, "%s%s%s", earlier ? earlier : "", earlier && *earlier ? ":" : "", path) < 0)
        return GJ_FAIL_MEMORY();
    int failed = setenv("LD_PRELOAD", list, true) || setenv("GEMM_JIT_LOG", "warning", false);
    free(list);
    return failed ? GJ_FAIL_MEMORY() : GEMM_JIT_OK;
}

static gemm_jit_status switch_on(const char *flag) {
    char process[16];
    snprintf(process, sizeof process, "%d", (int)getpid());
    for (size_t i = 0; i < GJ_COUNT(switches); i++)
        if (strcmp(flag, switches[i].flag) == 0)
            return setenv(switches[i].variable, process, true) ? GJ_FAIL_MEMORY() : GEMM_JIT_OK;
    return GJ_INVALID("exec has no option %s; see `gemm-jit exec --help`", flag);
}

int cli_exec_main(char **words) {
    gemm_jit_status status = GEMM_JIT_OK;
    for (; !status && *words && **words == '-' && strcmp(*words, "--") != 0; words++) {
        if (strcmp(*words, "--help") == 0 || strcmp(*words, "-h") == 0)
            return print_help();
        status = switch_on(*words);
    }
    words += *words && strcmp(*words, "--") == 0;
    if (status || !*words || preload()) {
        fprintf(stderr, "gemm-jit: %s\n", status || *words ? gemm_jit_last_error() : "exec needs a command");
        return EXIT_USAGE;
    }
    execvp(*words, words);
    int error = errno;
    fprintf(stderr, "gemm-jit: cannot run %s: %s\n", *words, strerror(error));
    return error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_RUNNABLE;
}
