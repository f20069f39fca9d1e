#include "tests/support/command.h"

#include <sys/wait.h>

const char *command_run(const char *program, int status, const char *line) {
    static char output[1 << 16];
    setenv("SANDBOX", sandbox_path("").text, 1);
    setenv("PROGRAM", program, 1);
    setenv("LINE", line, 1);
    FILE *pipe = popen("cd \"$SANDBOX\" && PATH=${PROGRAM%/*}:$PATH sh -ec \"$LINE\" 2>&1", "r");
    assert_non_null(pipe);
    output[fread(output, 1, sizeof output - 1, pipe)] = '\0';
    int ended = pclose(pipe);
    if (!WIFEXITED(ended) || WEXITSTATUS(ended) != status)
        fail_msg("'%s' did not exit with %d:\n%s", line, status, output);
    return output;
}
