#!/usr/bin/env bash
# A sweep over two busy GPUs, which are the stand-in for the HIP runtime. Usage: devices_test.sh GEMM_JIT STAND_IN CXX
tests=$(realpath "$(dirname "$0")/..")
# shellcheck source=tests/support/expect.sh
source "$tests/support/expect.sh"
gemm_jit=$1
LD_LIBRARY_PATH=$(dirname "$2")
export LD_LIBRARY_PATH GEMM_JIT_HIPRTC=$2 GEMM_JIT_CC=$3 GEMM_JIT_BACKEND=hip GEMM_JIT_TEMPLATES=$tests/sim/templates
export GEMM_JIT_THREADS=1 GEMM_JIT_TEST_DEVICES=2 GEMM_JIT_TEST_BUSY=1

printf '1x16x64\n2x16x64\n4x16x64\n' >workload
expect 0 "$gemm_jit" sweep workload --db kernels.db --budget 1 --time-limit 100 --json
has out '"tuned": 3,'
has out '"worker": 0,'
has out '"worker": 1,'
lacks out '"outcome": "final"'
has err 'something else was using the GPU, so 3 winners are provisional'
is "$(sql kernels.db 'SELECT count(*) FROM winners WHERE provisional AND budget = 0')" 3
