// Parts of a test that run in a process of their own.
#pragma once

#include <stdbool.h>
#include <sys/types.h>

// `body` may use assertions: one that fails ends the child.
pid_t child_start(void (*body)(int number), int number);

// Waits for its end.
bool child_succeeded(pid_t child);
bool child_was_killed(pid_t child);
