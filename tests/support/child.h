// Parts of a test that run in a process of their own.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// `body` may use assertions: one that fails ends the child.
pid_t child_start(void (*body)(int number), int number);

// For a test that forks while another thread is at work. GCC's AddressSanitizer can leave its allocator locked in such
// a child, which then hangs in malloc, so with it the test is skipped.
void child_needs_fork_safe_malloc(void);

// Waits for its end.
bool child_succeeded(pid_t child);
bool child_was_killed(pid_t child);
