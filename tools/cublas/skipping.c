#include "tools/cublas/skipping.h"

enum {
    SLOTS = 256
};

typedef struct slot {
    uint32_t kind;
    int32_t skips;
} slot;

uint64_t gj_hash_traits(const int64_t *traits, size_t count) {
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++) {
        hash = (hash ^ (uint64_t)traits[i]) * 0x9E3779B97F4A7C15U + 1;
        hash ^= hash >> 32;
    }
    return hash;
}

int32_t *gj_skips_for(const int64_t *traits, size_t count) {
    static _Thread_local slot slots[SLOTS];
    uint64_t hash = gj_hash_traits(traits, count);
    uint32_t kind = (uint32_t)(hash >> 32);
    slot *found = &slots[hash % (SLOTS - 1)]; // or the one after it, whichever has less to lose
    if (found[0].kind != kind && (found[1].kind == kind || found[1].skips < found[0].skips))
        found++;
    if (found->kind != kind)
        *found = (slot){kind, 0};
    return &found->skips;
}
