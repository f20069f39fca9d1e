// Offers a product to the library, which is loaded only once a program multiplies.
#pragma once

#include "gemm_jit.h"

// Returns cuBLAS's status for it, or GJ_FORWARD. With a `reason` it is only counted.
int gj_offer(const char *function, const char *reason, gemm_jit_args *args);

#define GJ_FACTORS_ON_DEVICE "its alpha and beta are on the device"
#define GJ_INVALID_HANDLE "its handle is invalid"
#define GJ_LIMITED_SMS "it is limited to some of the SMs"
