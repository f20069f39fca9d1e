// A model's folder as a workload: the problems that `patch` and `from_pretrained` will call.
#pragma once

#include "tools/workload/workload.h"

gemm_jit_status gj_folder_read(gj_workload *workload, const char *folder, const gj_workload_options *options);
