// Learns the order in which a model uses its weights, so that each product can name those of the next.
#pragma once

#include "gemm_jit.h"

// Notes a product whose B takes so many bytes, and sets its `next_weights`. One thread at a time may call this.
void gj_py_follow_weights(gemm_jit_args *args, size_t bytes);
