// A Hugging Face config.json: the model's linear layers, as serving engines run them.
#pragma once

#include "tools/workload/input.h"
#include "tools/workload/workload.h"

gemm_jit_status gj_model_read(gj_workload *workload, gj_input *input, const gj_workload_options *options);
