// Which n and k a store has winners for, kept in memory. A look in the file takes a dozen system calls, and some
// programs meet new sizes all the time.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "db/handles.h"

// False only if it has no winner of those sizes, or another connection has stored one since the last reading.
// It waits for no lock.
bool gj_store_may_hold(gj_store *store, int64_t n, int64_t k);
