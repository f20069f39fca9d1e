#include "codegen/compilers/ptxas_log.h"

#include <string.h>

// Finds the next `words` after *at and reads the number just before them.
static bool next_number_before(const char *log, const char **at, const char *words, int *number) {
    const char *found = strstr(*at, words);
    if (!found)
        return false;
    *at = found + strlen(words);
    while (found > log && found[-1] >= '0' && found[-1] <= '9')
        found--;
    *number = *found == ' ' ? 0 : (int)strtol(found, NULL, 10);
    return true;
}

void gj_read_ptxas_log(const char *log, gj_binary *binary) {
    int number;
    binary->registers = binary->spill_bytes = 0;
    for (const char *at = log; next_number_before(log, &at, " registers", &number);)
        if (number > binary->registers)
            binary->registers = number;
    for (const char *at = log; next_number_before(log, &at, " bytes spill", &number);)
        binary->spill_bytes += number;
    binary->serialized = strstr(log, "instructions are serialized") != NULL;
}
