#!/usr/bin/env bash
# The drop-in over a stand-in for cuBLAS, on the CPU. Usage: drop_in_test.sh GEMM_JIT PROGRAM PLUGIN
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1 program=$2 plugin=$3
export GEMM_JIT_BACKEND=cpu GEMM_JIT_DB=$PWD/kernels.db

expect 0 "$gemm_jit" exec --always --report -- "$program" entries
has err '^gemm-jit: 43 of the 119 products of cublas_program \([0-9]+\) were ours$'
has err ' cublasGemmEx: its alpha and beta are on the device$'
has err ' cublasLtMatmul: it has an attribute that is not understood$'
expect 0 "$gemm_jit" exec --always --report "$program" threads
has err ' 80 of the 80 products '
expect 0 "$gemm_jit" exec --always -- "$program" plugin "$plugin"
is_empty err

# By default nothing runs until it has measured faster. The handle's workspace and math mode are the problem's.
expect 0 env GEMM_JIT_DB=new.db "$gemm_jit" exec --report -- "$program" settings
has err ' 0 of the 4 products '
has err ' cublasSgemm_v2 5x16x32 --a f32 .*--c f32 .*--workspace 8192.*: '
has err ' cublasSgemm_v2 5x16x32 --a f32 --b f32 --d f32 --layout nn --c f32: '
has err ' cublasSgemm_v2 5x16x32 .*--math tf32'
expect 0 env GEMM_JIT_DB=new.db NVIDIA_TF32_OVERRIDE=0 "$gemm_jit" exec --report -- "$program" settings
lacks err tf32
expect 0 env GEMM_JIT_DB=new.db "$gemm_jit" exec -- "$program" skipping

# What it has met is swept, and then served from a table with no compiler.
expect 1 env GEMM_JIT_DB=met.db "$gemm_jit" exec --reproducible -- "$program" plugin "$plugin"
expect 0 "$gemm_jit" sweep --misses --db met.db --budget 0.01
expect 0 "$gemm_jit" export --db met.db -o table.db
expect 0 env GEMM_JIT_{DB=empty.db,TABLES=table.db,MODE=frozen,CC=none} "$gemm_jit" exec --always "$program" plugin "$plugin"
is_empty err

# A failure of ours costs one warning.
expect 0 env GEMM_JIT_DB=bare.db GEMM_JIT_CC=none "$gemm_jit" exec --always -- "$program" settings
is "$(grep -c . err)" 1
has err 'compiler.*run on cuBLAS'
expect 0 env GEMM_JIT_DB=/proc/no/such.db "$gemm_jit" exec -- "$program" settings
is "$(grep -c . err)" 1
has err 'warning: the database /proc/no/such.db cannot be used'

# The command keeps its status, signals, streams and preloads.
expect 3 "$gemm_jit" exec -- sh -c 'exit 3'
expect 127 "$gemm_jit" exec -- no-such-program
expect 2 "$gemm_jit" exec --report
is "$(echo text | "$gemm_jit" exec cat)" text
is "$("$gemm_jit" exec grep SigIgn /proc/self/status)" "$(grep SigIgn /proc/self/status)"
expect 0 env LD_PRELOAD=libm.so.6 "$gemm_jit" exec --report printenv LD_PRELOAD
has out '^libm.so.6:/.*/libgemm_jit_cublas.so$'
expect 0 "$gemm_jit" exec --report "$gemm_jit" --version
has err ' 0 of the 0 products '
