#include "tools/cli/options.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "core/problem/problem_text.h"
#include "core/util/text.h"

static const struct {
    const char *flag, *value, *help;
} options[CLI_OPTION_COUNT] = {
    [CLI_DB] = {"--db", "FILE", "the database (GEMM_JIT_DB)"},
    [CLI_BACKEND] = {"--backend", "NAME", "cuda, hip or cpu (GEMM_JIT_BACKEND); default: the first with a device"},
    [CLI_DEVICE] = {"--device", "N", "the back end's device number; a sweep uses all unless it is given"},
    [CLI_DEVICES] = {"--devices", "LIST", "the back end's device numbers, such as 0,1; default: all"},
    [CLI_PROBE] = {"--probe", NULL,
                   "write across each claimed link, and store the result; a faulty one can crash the machine"},
    [CLI_MODE] = {"--mode", "NAME", "tune, predict or frozen; background means tune here (GEMM_JIT_MODE)"},
    [CLI_BUDGET] = {"--budget", "SECONDS", "for tuning one problem (GEMM_JIT_BUDGET); default 3, and 1.2 in a sweep"},
    [CLI_RETUNE] = {"--retune", NULL, "tune again even if a winner is stored"},
    [CLI_VARIANT] = {"--variant", "TEXT", "as `variants` prints it; parameters left out are filled in"},
    [CLI_TARGET] = {"--target", "NAME", "such as sm_90a; default: this machine's, or of stored winners all"},
    [CLI_EXHAUSTIVE] = {"--exhaustive", NULL, "every variant, also those that differ only in fine points"},
    [CLI_OUTPUT] = {"-o", "FILE", "where to write it"},
    [CLI_CLASS] = {"--class", "NAMES", "only rows of these classes, parted by commas"},
    [CLI_PEERS] = {"--peers", "FILE", "recorded times of other libraries"},
    [CLI_TP] = {"--tp", "N", "shard a model's layers over N devices"},
    [CLI_TOKENS] = {"--tokens", "LIST", "the m of a model's layers, such as 1-256,512; default 1-8192"},
    [CLI_FUSED] = {"--fused", NULL,
                   "a model's folder gives the layers as serving engines fuse them, not as `patch` calls them"},
    [CLI_MISSES] = {"--misses", NULL, "also the problems that applications have missed, from the database"},
    [CLI_DEADLINE] = {"--deadline", "TIME", "stop after so long, such as 90, 45m or 8h"},
    [CLI_TIME_LIMIT] = {"--time-limit", "TIME",
                        "after which a candidate or a probe counts as hung; default 10 or 60 seconds"},
    [CLI_SHARD] = {"--shard", "I/N", "only part I of N, for a job array; count from 0 or from 1"},
    [CLI_CANDIDATES] = {"--candidates", "N", "also compile up to N more for each problem, for a later sweep"},
    [CLI_FORMAT] = {"--format", "NAME", "csv, json, c or db; default: by the output's extension, else csv"},
    [CLI_NAME] = {"--name", "NAME", "the C header defines NAME_register(); default gemm_jit_tuned"},
    [CLI_EVERY_M] = {"--every-m", NULL, "the winners of all ranges of m, not only the problem's"},
    [CLI_STALE] = {"--stale", NULL, "also forget winners that were timed with an earlier release's templates"},
    [CLI_ALL_STALE] = {"--all-stale", NULL, "and those timed with another compiler or other GEMM_JIT_TEMPLATES"},
    [CLI_MAX_SIZE] = {"--max-size", "BYTES", "the limit on stored binaries from now on, such as 200M; at first 1G"},
    [CLI_JSON] = {"--json", NULL, "print JSON"},
};

static const char FOR_PROBLEM[] = "A problem is MxNxK, with any of";
static const char FOR_FILES[] = "`-` is standard input. For what a file does not say, a problem takes";

static const struct {
    const char *usage, *needed;
    int fewest, most;
    const char *fields; // introduces the flags of a problem, if it takes them
} operands[] = {
    [CLI_NO_OPERAND] = {"", "", 0, 0, NULL},
    [CLI_PROBLEM] = {" PROBLEM", "a problem, as MxNxK", 1, 1, FOR_PROBLEM},
    [CLI_SUITE] = {" FILE", "a file", 1, 1, FOR_FILES},
    [CLI_WORKLOADS] = {" FILE...", "a workload's file", 1, INT_MAX, FOR_FILES},
    [CLI_TABLES] = {" FILE...", "a file", 1, INT_MAX, NULL},
    [CLI_TABLE_AND_WORKLOADS] = {" TABLE FILE...", "a table and a workload's file", 2, INT_MAX, FOR_FILES},
};

enum {
    FLAG_WIDTH = 24
};

static void print_fields(const char *introduction) {
    printf("\n%s:\n", introduction);
    for (size_t i = 0; gj_field_name(i); i++) {
        gj_field_usage usage = gj_field_usage_of(i);
        if (strlen(usage.flag) > FLAG_WIDTH)
            printf("  %s\n  %*s  %s\n", usage.flag, FLAG_WIDTH, "", usage.help);
        else
            printf("  %-*s  %s\n", FLAG_WIDTH, usage.flag, usage.help);
    }
}

void cli_print_help(const cli_command *command) {
    printf("Usage: gemm-jit %s%s [OPTION]...\n\n%s\n\nOptions:\n", command->name, operands[command->operand].usage,
           command->summary);
    for (int i = 0; i < CLI_OPTION_COUNT; i++) {
        char usage[32];
        snprintf(usage, sizeof usage, "%s %s", options[i].flag, options[i].value ? options[i].value : "");
        if (command->options & CLI_BIT(i))
            printf("  %-20s  %s\n", usage, options[i].help);
    }
    if (operands[command->operand].fields)
        print_fields(operands[command->operand].fields);
}

const char *cli_flag_of(cli_option option) {
    return options[option].flag;
}

// Faults in how flags go together wait until every word has been read, so that an unknown flag is named first.
typedef struct parser {
    const cli_command *command;
    cli_request *request;
    const char *repeated; // a flag that had two values
    struct {
        const char *flag, *value;
    } fields[GJ_MOST_FIELDS];
    size_t field_count;
} parser;

static int find_option(const cli_command *command, const char *flag) {
    for (int i = 0; i < CLI_OPTION_COUNT; i++)
        if (command->options & CLI_BIT(i) && strcmp(flag, options[i].flag) == 0)
            return i;
    return -1;
}

static void keep_value(parser *p, const char *flag, const char *value, const char **kept) {
    if (*kept && strcmp(*kept, value) != 0)
        p->repeated = flag;
    *kept = value;
}

static gemm_jit_status read_field(parser *p, const char *flag, const char *value) {
    size_t index = 0;
    while (index < p->field_count && strcmp(p->fields[index].flag, flag) != 0)
        index++;
    p->field_count += index == p->field_count;
    p->fields[index].flag = flag;
    keep_value(p, flag, value, &p->fields[index].value);
    p->request->names_constant |= strcmp(flag, "--constant") == 0;
    return gj_problem_set(&p->request->problem, flag + 2, value);
}

// Reads the flag at *index, with its value after '=' or in the next word.
static gemm_jit_status read_flag(parser *p, int count, char **words, int *index) {
    const cli_command *command = p->command;
    char *flag = words[*index], *value = strchr(flag, '=');
    if (value)
        *value++ = '\0';
    int option = find_option(command, flag);
    bool is_field = operands[command->operand].fields && flag[1] == '-' && gj_problem_has_field(flag + 2);
    if (option < 0 && !is_field)
        return GJ_INVALID("%s has no option %s; see `gemm-jit %s --help`", command->name, flag, command->name);
    if (option >= 0 && !options[option].value) {
        p->request->given[option] = "";
        return value ? GJ_INVALID("%s takes no value", flag) : GEMM_JIT_OK;
    }
    if (!value && ++*index < count)
        value = words[*index];
    // As when a shell's variable is not set.
    if (!value || (!is_field && !*value) || (value == words[*index] && gj_starts_with(value, "--")))
        return GJ_INVALID("%s needs a value", flag);
    if (is_field)
        return read_field(p, flag, value);
    keep_value(p, flag, value, &p->request->given[option]);
    return GEMM_JIT_OK;
}

// Completing a problem drops what does not apply to it, such as the layout of a C that it does not have.
static gemm_jit_status check_fields_hold(const parser *p) {
    const gj_problem *problem = &p->request->problem;
    for (size_t i = 0; i < p->field_count; i++) {
        gj_problem asked = *problem;
        GJ_TRY(gj_problem_set(&asked, p->fields[i].flag + 2, p->fields[i].value));
        for (size_t field = 0; gj_field_name(field); field++)
            if (strcmp(gj_field_value(&asked, field).text, gj_field_value(problem, field).text) != 0)
                return GJ_INVALID("%s %s has no effect, as the other flags make the problem %s", p->fields[i].flag,
                                  p->fields[i].value, gj_problem_format(problem).text);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status check_all_are_used(const parser *p) {
    const char *const *given = p->request->given;
    bool only_reads_misses = p->command == &cli_shapes || p->command == &cli_check;
    if (p->repeated)
        return GJ_INVALID("%s is given twice, with different values", p->repeated);
    if (p->field_count && p->request->file_count == 0)
        return GJ_INVALID("%s has no effect without a file", p->fields[0].flag);
    if (given[CLI_RETUNE] && given[CLI_VARIANT])
        return GJ_INVALID("--retune has no effect with --variant, which runs that variant and tunes nothing");
    if (given[CLI_RETUNE] && given[CLI_MODE] && strcmp(given[CLI_MODE], "predict") == 0)
        return GJ_INVALID("--mode predict has no effect with --retune, which always tunes");
    if (given[CLI_DB] && only_reads_misses && !given[CLI_MISSES])
        return GJ_INVALID("--db has no effect on %s without --misses", p->command->name);
    if (given[CLI_TIME_LIMIT] && p->command->options & CLI_BIT(CLI_PROBE) && !given[CLI_PROBE])
        return GJ_INVALID("--time-limit has no effect without --probe");
    return GEMM_JIT_OK;
}

gemm_jit_status cli_parse(const cli_command *command, int count, char **words, cli_request *request) {
    *request = (cli_request){.files = words, .problem = gj_problem_blank()};
    parser p = {.command = command, .request = request};
    for (int i = 0; i < count; i++) {
        if (words[i][0] == '-' && words[i][1])
            GJ_TRY(read_flag(&p, count, words, &i));
        else if (request->file_count == operands[command->operand].most)
            return GJ_INVALID("%s does not expect '%s'", command->name, words[i]);
        else
            words[request->file_count++] = words[i];
    }
    if (request->file_count + (request->given[CLI_MISSES] != NULL) < operands[command->operand].fewest ||
        (command->operand == CLI_TABLE_AND_WORKLOADS && request->file_count == 0))
        return GJ_INVALID("%s needs %s", command->name, operands[command->operand].needed);
    GJ_TRY(check_all_are_used(&p));
    if (command->operand != CLI_PROBLEM)
        return GEMM_JIT_OK;
    GJ_TRY(gj_problem_set_shape(&request->problem, words[0]));
    if (gj_problem_is_empty(&request->problem))
        return GJ_INVALID("the problem is empty: m, n and batch must be at least 1");
    GJ_TRY(gj_problem_complete(&request->problem));
    return check_fields_hold(&p);
}
