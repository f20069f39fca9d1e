#include "tuner/unproven.h"

gj_loop_name gj_unproven_loop(gj_staleness *staleness, const gj_machine *machine, const gj_problem *problem) {
    gj_machine own = gj_machine_with_target(machine, gj_serving_targets(machine->target).names[0]);
    gj_loop_name loop;
    bool fails = gj_generator_reopen(staleness->templates, &own, problem, &staleness->generator) ||
                 gj_generator_unproven_loop(staleness->generator, &loop);
    return fails ? (gj_loop_name){""} : loop;
}

bool gj_winner_has_met_unproven(const gj_winner_row *row) {
    const char *target = row->machine.target;
    if (gj_winner_is_unproven(&row->winner))
        return gj_winner_is_verified(&row->winner);
    return row->winner.timing.budget > 0 && strcmp(target, gj_serving_targets(target).names[0]) == 0;
}
