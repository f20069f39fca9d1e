// Offering a product takes the host far longer when its caches are cold, as they are in a Python program. So once the
// library has declined one, this thread forwards as many more like it, unread, as the library allows.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// How many more calls with those traits to forward. Different products may share a count, so it must not decide bits.
int32_t *gj_skips_for(const int64_t *traits, size_t count);

// Counts one off, if there are any.
static inline bool gj_use_skip(int32_t *skips) {
    if (*skips <= 0)
        return false;
    --*skips;
    return true;
}

uint64_t gj_hash_traits(const int64_t *traits, size_t count);
