// The arguments of LoRA and of grouped, routed and gated products.
#pragma once

#include "core/problem/call.h"

// Before the call's matrices are described, since it says how many of them there are.
gemm_jit_status gj_describe_groups(gj_call *call);

// Before them too, since it says how wide D is.
gemm_jit_status gj_describe_gating(gj_call *call);

// After them.
gemm_jit_status gj_describe_lora(gj_call *call);
