#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "runtime/multi_device/topology/probe.h"
#include "tools/cli/exec.h"
#include "tools/cli/options.h"
#include "tools/cli/output.h"
#include "tools/sweep/worker.h"

enum {
    EXIT_DONE = 0,
    EXIT_FAILED = 1,
    EXIT_USAGE = 2
};

static const cli_command *const commands[] = {
    &cli_info,  &cli_run,        &cli_variants, &cli_emit,   &cli_compile,  &cli_bench,   &cli_shapes,
    &cli_sweep, &cli_precompile, &cli_report,   &cli_export, &cli_import,   &cli_check,   &cli_list,
    &cli_pin,   &cli_unpin,      &cli_forget,   &cli_prune,  &cli_topology, &cli_scaling, &cli_exec};

static void print_usage(FILE *to) {
    fputs("Usage: gemm-jit COMMAND [ARGUMENT]...\n\nCommands:\n", to);
    for (size_t i = 0; i < GJ_COUNT(commands); i++)
        fprintf(to, "  %-12s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\n`gemm-jit COMMAND --help` lists a command's options, and `gemm-jit --version` gives the version.\n", to);
}

static bool asks_for_help(const char *word) {
    return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

static gemm_jit_status run_command(const cli_command *command, int count, char **words) {
    for (int i = 0; i < count; i++) {
        if (asks_for_help(words[i])) {
            cli_print_help(command);
            return GEMM_JIT_OK;
        }
    }
    cli_request request;
    GJ_TRY(cli_parse(command, count, words, &request));
    return command->run(&request);
}

static gemm_jit_status dispatch(int count, char **words) {
    if (asks_for_help(words[0])) {
        print_usage(stdout);
        return GEMM_JIT_OK;
    }
    if (strcmp(words[0], "--version") == 0) {
        printf("gemm-jit %s\n", gemm_jit_version());
        return GEMM_JIT_OK;
    }
    for (size_t i = 0; i < GJ_COUNT(commands); i++)
        if (strcmp(words[0], commands[i]->name) == 0)
            return run_command(commands[i], count - 1, words + 1);
    return GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, "there is no command '%s'; see `gemm-jit --help`", words[0]);
}

int main(int count, char **words) {
    if (count < 2) {
        print_usage(stderr);
        return EXIT_USAGE;
    }
    if (strcmp(words[1], cli_exec.name) == 0) // before anything that the program would inherit
        return cli_exec_main(words + 2);
    // OpenBLAS's idle threads would otherwise spin for a tenth of a second, on the cores that our turn needs.
    setenv("OPENBLAS_THREAD_TIMEOUT", "16", 0);
    if (strcmp(words[1], GJ_WORKER_ARGUMENT) == 0)
        return gj_worker_main();
    if (strcmp(words[1], GJ_PROBE_ARGUMENT) == 0 && count == 5)
        gj_probe_main(words + 2);
    signal(SIGXFSZ, SIG_IGN); // a limit on the size of files is then an error like a full disk
    gemm_jit_status status = dispatch(count - 1, words + 1);
    cli_clear_progress();
    if (!status && (fflush(stdout) != 0 || ferror(stdout)))
        status = GJ_FAIL(CLI_FAILED, "cannot write the output");
    if (!status)
        return EXIT_DONE;
    fprintf(stderr, "gemm-jit: %s\n", gemm_jit_last_error());
    return status == GEMM_JIT_INVALID_ARGUMENT || status == GEMM_JIT_UNSUPPORTED ? EXIT_USAGE : EXIT_FAILED;
}
