#!/usr/bin/env bash
# A user's script, written for this release: its environment variables, and the words that only a run can refuse.
# Usage: script.sh GEMM_JIT
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../../../support/expect.sh"
gemm_jit=$1

# A variable that was ignored would pass for accepted, so each must have its effect or have a bad value refused.
for variable in GEMM_JIT_BACKEND GEMM_JIT_MODE GEMM_JIT_BUDGET GEMM_JIT_THREADS GEMM_JIT_SM_BUDGET \
    GEMM_JIT_MODULE_LIMIT GEMM_JIT_PROBLEM_LIMIT GEMM_JIT_CPU_DEVICES GEMM_JIT_TABLES GEMM_JIT_TEMPLATES GEMM_JIT_CC; do
    env "$variable=nonsense" "$gemm_jit" run 1x1x1 --db :memory: >out 2>err && fail "$variable is ignored"
    has err nonsense
done
GEMM_JIT_NVRTC=one GEMM_JIT_HIPRTC=another GEMM_JIT_CPU_DEVICES=2 GEMM_JIT_THREADS=3 expect 0 "$gemm_jit" info
has out '^nvrtc .*\<one\>'
has out '^hiprtc .*\<another\>'
has out '^cpu:1 .* 3 threads'
has out "^database +$XDG_CACHE_HOME/gemm-jit/kernels.db$"

export GEMM_JIT_DB=named.db GEMM_JIT_BUDGET=0.01 GEMM_JIT_TOTAL_BUDGET=30 GEMM_JIT_SM_BUDGET=-8
GEMM_JIT_MODE=frozen expect 1 "$gemm_jit" run 2x8x8 --a f32
GEMM_JIT_MODE=predict GEMM_JIT_LOG=1 expect 0 "$gemm_jit" run 2x8x8 --a f32 --backend cpu
has err '^gemm-jit: miss: 2x8x8 '
GEMM_JIT_MODE=tune expect 0 "$gemm_jit" run 2x8x8 --a f32 --json
has out '"origin": "tuned"'
for format in csv json c db; do
    expect 0 "$gemm_jit" export --db named.db --format $format -o "table-$format"
done
GEMM_JIT_TABLES=table-db:table-db expect 0 "$gemm_jit" run 2x8x8 --a f32 --mode frozen --db :memory:
has out '^origin +table$'

for backend in cuda hip; do
    "$gemm_jit" run 1x1x1 --mode frozen --backend $backend >out 2>err || is $? 1 # and not 2, for bad usage
done
for activation in relu gelu gelu_tanh silu; do
    expect 0 "$gemm_jit" variants 1x8x8 --activation $activation
done
expect 0 "$gemm_jit" variants 1x8x8 --a tf32 --c none --bias none --activation none --workspace unlimited
for target in sm_80 sm_86 sm_87 sm_89 sm_90a sm_100 sm_103 sm_120 sm_121 gfx90a gfx942 gfx1100 gfx1201 x86-64 \
    x86-64-v3 x86-64-v4 aarch64; do
    expect 0 "$gemm_jit" variants 1x8x8 --target $target
done
expect 0 "$gemm_jit" --version
has out '^gemm-jit [0-9]+\.[0-9]+\.[0-9]+$'
