// The tests' products, in the simulator.
#pragma once

#include "tests/sim/simulator.h"
#include "tests/support/microscaled.h"
#include "tests/support/product.h"

// Multiplies, and holds the result against the reference.
gemm_jit_status sim_check_product(test_spec spec, const sim_run *run);

// For the checks of microscaled products. `run` is a sim_run.
gemm_jit_status sim_multiply_microscaled(void *run, microscaled_product *product);

// Cuts k down to what can be simulated in about a second.
void sim_shorten(test_spec *spec);
