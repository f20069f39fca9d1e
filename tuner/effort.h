// How long things take, to within a factor of a few and with no templates or device at hand.
#pragma once

#include "core/problem/problem.h"
#include "device/device.h"

// Of one launch.
double gj_rough_seconds(const gj_device *device, const gj_problem *problem);

// Likewise, to or from its memory.
double gj_seconds_to_move(const gj_device *device, double bytes);
