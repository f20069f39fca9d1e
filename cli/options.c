#include "cli/options.h"

#include <stdio.h>
#include <string.h>

#include "core/problem_text.h"

#define USAGE(...) GJ_FAIL(GEMM_JIT_INVALID_ARGUMENT, __VA_ARGS__)

static const struct {
    const char *flag, *value, *help;
} options[CLI_OPTION_COUNT] = {
    [CLI_DB] = {"--db", "FILE", "the database (GEMM_JIT_DB)"},
    [CLI_BACKEND] = {"--backend", "NAME", "cuda, hip or cpu (GEMM_JIT_BACKEND); default: the first with a device"},
    [CLI_DEVICE] = {"--device", "N", "the back end's device number"},
    [CLI_MODE] = {"--mode", "NAME", "tune, predict or frozen (GEMM_JIT_MODE)"},
    [CLI_BUDGET] = {"--budget", "SECONDS", "for tuning one problem (GEMM_JIT_BUDGET); default 3"},
    [CLI_RETUNE] = {"--retune", NULL, "tune again even if a winner is stored"},
    [CLI_VARIANT] = {"--variant", "TEXT", "as `variants` prints it; parameters left out are filled in"},
    [CLI_TARGET] = {"--target", "NAME", "such as sm_90a; default: this machine's device"},
    [CLI_EXHAUSTIVE] = {"--exhaustive", NULL, "also variants that differ only in fine points"},
    [CLI_OUTPUT] = {"-o", "FILE", "where to write the binary"},
    [CLI_CLASS] = {"--class", "NAMES", "only rows of these classes, parted by commas"},
    [CLI_PEERS] = {"--peers", "FILE", "recorded times of other libraries"},
    [CLI_JSON] = {"--json", NULL, "print JSON"},
};

static const char problem_help[] =
    "\nA problem is MxNxK, with any of:\n"
    "  --a, --b, --d TYPE    bf16, f16, f32, e4m3, e5m2, e4m3_fnuz, e5m2_fnuz, i8, i32 or u4;\n"
    "                        default: bf16, as --a, and the natural output\n"
    "  --layout nn|nt|tn|tt  whether A and B are stored transposed; default nt, as in a linear layer\n"
    "  --batch N\n"
    "  --c TYPE              add beta * C; --c-layout t if it is stored transposed\n"
    "  --bias TYPE           add a value for each column, or with --bias-per row for each row\n"
    "  --activation NAME     relu, gelu, gelu_tanh or silu\n"
    "  --scaling KIND        tensor, row, block128 or dynamic for 8-bit products; channel, group32, group64 or\n"
    "                        group128 for packed weights, which also take --zero-points yes and --act-order yes\n"
    "  --scale-a, --scale-b KIND   one input's: tensor, row, segment (with --segments N), 1x128, 128x128, dynamic\n"
    "  --scale-a-layout, --scale-b-layout n|t   whether scales of blocks are stored transposed\n"
    "  --scale-d tensor      for an FP8 D\n"
    "  --math fast-fp8       let FP8 sums stay in the tensor cores\n"
    "  --align-a, --align-b, --align-d BYTES   1 to 16; default: that of a dense matrix\n"
    "  --constant none|a|b|ab   the inputs that are marked GEMM_JIT_CONSTANT\n"
    "  --workspace BYTES     the most scratch that a kernel may use\n";

void cli_print_help(const cli_command *command) {
    static const char *const operands[] = {"", " PROBLEM", " FILE"};
    printf("Usage: gemm-jit %s%s [OPTION]...\n\n%s\n\nOptions:\n", command->name, operands[command->operand],
           command->summary);
    for (int i = 0; i < CLI_OPTION_COUNT; i++) {
        char usage[32];
        snprintf(usage, sizeof usage, "%s %s", options[i].flag, options[i].value ? options[i].value : "");
        if (command->options & CLI_BIT(i))
            printf("  %-20s  %s\n", usage, options[i].help);
    }
    if (command->operand == CLI_PROBLEM)
        fputs(problem_help, stdout);
}

static int find_option(const cli_command *command, const char *flag) {
    for (int i = 0; i < CLI_OPTION_COUNT; i++)
        if (command->options & CLI_BIT(i) && strcmp(flag, options[i].flag) == 0)
            return i;
    return -1;
}

// Reads the flag at *index, with its value after '=' or in the next word.
static gemm_jit_status read_flag(const cli_command *command, int count, char **words, int *index,
                                 cli_request *request) {
    char *flag = words[*index], *value = strchr(flag, '=');
    if (value)
        *value++ = '\0';
    int option = find_option(command, flag);
    bool is_field = command->operand == CLI_PROBLEM && flag[1] == '-' && gj_problem_has_field(flag + 2);
    if (option < 0 && !is_field)
        return USAGE("%s has no option %s; see `gemm-jit %s --help`", command->name, flag, command->name);
    if (option >= 0 && !options[option].value) {
        request->given[option] = "";
        return value ? USAGE("%s takes no value", flag) : GEMM_JIT_OK;
    }
    if (!value && ++*index == count)
        return USAGE("%s needs a value", flag);
    value = value ? value : words[*index];
    if (is_field)
        return gj_problem_set(&request->problem, flag + 2, value);
    request->given[option] = value;
    return GEMM_JIT_OK;
}

gemm_jit_status cli_parse(const cli_command *command, int count, char **words, cli_request *request) {
    *request = (cli_request){.problem = gj_problem_blank()};
    const char *operand = NULL;
    for (int i = 0; i < count; i++) {
        if (words[i][0] == '-' && words[i][1])
            GJ_TRY(read_flag(command, count, words, &i, request));
        else if (operand || command->operand == CLI_NO_OPERAND)
            return USAGE("%s does not expect '%s'", command->name, words[i]);
        else
            operand = words[i];
    }
    if (command->operand == CLI_NO_OPERAND)
        return GEMM_JIT_OK;
    if (!operand)
        return USAGE("%s needs %s", command->name, command->operand == CLI_FILE ? "a file" : "a problem, as MxNxK");
    request->file = operand;
    if (command->operand == CLI_FILE)
        return GEMM_JIT_OK;
    gj_problem *problem = &request->problem;
    GJ_TRY(gj_problem_set_shape(problem, operand));
    if (problem->m == 0 || problem->n == 0 || problem->batch == 0)
        return USAGE("the problem is empty: m, n and batch must be at least 1");
    return gj_problem_complete(problem);
}
