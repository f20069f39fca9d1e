#!/usr/bin/env bash
# Candidates that crash or hang do not end a sweep. Usage: faults_test.sh GEMM_JIT [BACKEND]
tests=$(realpath "$(dirname "$0")/..")
# shellcheck source=tests/support/expect.sh
source "$tests/support/expect.sh"
gemm_jit=$1
export GEMM_JIT_BACKEND=${2:-cpu} GEMM_JIT_DB=kernels.db GEMM_JIT_TEMPLATES=$tests/fixtures/reckless

echo 16x32x64 >workload
expect 0 "$gemm_jit" sweep workload --time-limit 2
has err 'rejected reckless,fault=crash.*: it (crashed|faulted)'
has err 'rejected reckless,fault=hang.*: it hung for more than 2 s'
has out '^tuned +1$'
has out '^faults +2$'
lacks out reckless

# Neither is tried again: by a sweep, at another m, or by an application, which they would take with them.
echo 100x32x64 >>workload
expect 0 "$gemm_jit" sweep workload --retune --time-limit 2
has out '^tuned +2$'
has out '^faults +0$'
expect 0 "$gemm_jit" run 300x32x64
has err 'rejected reckless.*before'
lacks out reckless
