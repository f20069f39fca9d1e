// Whether a sweep would help, by trying a main loop that applications leave out.
#pragma once

#include "tuner/staleness.h"

// The unproven main loop that the devices of the machine's target have for the problem. Its name is empty if there is
// none, or if the templates fail.
gj_loop_name gj_unproven_loop(gj_staleness *staleness, const gj_machine *machine, const gj_problem *problem);

// Whether it was chosen with the unproven main loops of its device's own target in the running. An application that
// leaves one out stores a budget of 0.
bool gj_winner_has_met_unproven(const gj_winner_row *row);
