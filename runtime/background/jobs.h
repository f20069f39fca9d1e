// What a thread of the background does for one problem.
#pragma once

#include "runtime/context.h"

gemm_jit_status gj_run_job(void *context, gj_dispatch_entry *entry, gj_background_job job);

// As the background ends: the problems that kept coming, and had no turn, are left as misses for a sweep.
void gj_record_unfinished(void *context);
