#include "tests/support/child.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/support/test.h"

pid_t child_start(void (*body)(int number), int number) {
    fflush(NULL);
    pid_t child = fork();
    assert_true(child >= 0);
    if (child > 0)
        return child;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    // cmocka would otherwise carry on with the next test, here as well as in the parent.
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    body(number);
    _exit(EXIT_SUCCESS);
}

void child_needs_fork_safe_malloc(void) {
#ifdef __SANITIZE_ADDRESS__
    skip();
#endif
}

static int wait_for(pid_t child) {
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

bool child_succeeded(pid_t child) {
    int status = wait_for(child);
    if (WIFSIGNALED(status))
        print_error("the child ended with: %s\n", strsignal(WTERMSIG(status)));
    return WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SUCCESS;
}

bool child_was_killed(pid_t child) {
    int status = wait_for(child);
    return WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL;
}
