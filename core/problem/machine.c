#include "core/problem/machine.h"

#include <stdio.h>

#include "core/util/status.h"

// A name that ends in `a` has all that one chip can do. One in `f`, or a plain one, also runs on the later chips of
// its family.
static const struct {
    const char *plain; // the name of the same devices without a suffix
    gj_targets serving;
} blackwells[] = {
    {"sm_100", {{"sm_100a", "sm_100f", "sm_100"}}},
    {"sm_103", {{"sm_103a", "sm_103", "sm_100f", "sm_100"}}},
    {"", {{"sm_100f", "sm_100"}}},
    {"sm_120", {{"sm_120a", "sm_120f", "sm_120"}}},
    {"sm_121", {{"sm_121a", "sm_121", "sm_120f", "sm_120"}}},
    {"", {{"sm_120f", "sm_120"}}},
};

gj_targets gj_serving_targets(const char *target) {
    for (size_t i = 0; *target && i < GJ_COUNT(blackwells); i++)
        if (strcmp(target, blackwells[i].serving.names[0]) == 0 || strcmp(target, blackwells[i].plain) == 0)
            return blackwells[i].serving;
    return (gj_targets){{target}};
}

void gj_set_cuda_target(gj_machine *machine, int major, int minor) {
    char plain[sizeof machine->target];
    snprintf(plain, sizeof plain, "sm_%d%d", major, minor);
    const char *own = gj_serving_targets(plain).names[0];
    if (own == plain && (major == 10 || major == 12)) // a chip that has only its family's target
        snprintf(machine->target, sizeof machine->target, "sm_%d0f", major);
    else
        snprintf(machine->target, sizeof machine->target, "%.30s%s", own, major == 9 ? "a" : "");
}

bool gj_target_serves(const char *built_for, const char *target) {
    gj_targets serving = gj_serving_targets(target);
    for (int i = 0; i < GJ_MOST_SERVING && serving.names[i]; i++)
        if (strcmp(built_for, serving.names[i]) == 0)
            return true;
    return false;
}

bool gj_same_architecture(const char *a, const char *b) {
    bool are_related = gj_target_serves(a, b) || gj_target_serves(b, a);
    return strcmp(a, b) == 0 || (are_related && strncmp(a, b, strlen("sm_100")) == 0);
}

gj_machine gj_machine_with_target(const gj_machine *machine, const char *target) {
    gj_machine other = *machine;
    snprintf(other.target, sizeof other.target, "%s", target);
    return other;
}
