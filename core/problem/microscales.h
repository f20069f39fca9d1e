// From a caller's gemm_jit_microscales to the problem, and back. Which types go together is for the templates to say.
#pragma once

#include "core/problem/call.h"

// The formats of A and B must be described.
gemm_jit_status gj_describe_microscales(gj_call *call);

// Checks what the inputs' extents rest on, and gives the microscales that the caller must supply their type.
gemm_jit_status gj_problem_settle_microscales(gj_problem *problem);

gemm_jit_microscales gj_microscales_of(const gj_problem *problem, const gj_operands *operands, int operand);
