// `exec`: runs a program with the drop-in for cuBLAS.
#pragma once

#include "tools/cli/options.h"

extern const cli_command cli_exec;

// `words` follow the command's name, up to a NULL. It returns only for help or on a failure, with an exit status.
int cli_exec_main(char **words);
