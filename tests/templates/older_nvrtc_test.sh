#!/usr/bin/env bash
# Kernels under NVRTC 12.0, the oldest that loads, and 12.8, which PyTorch's CUDA 12 builds bring.
# Usage: older_nvrtc_test.sh GEMM_JIT, with the two libraries in GEMM_JIT_TEST_NVRTC_12_0 and GEMM_JIT_TEST_NVRTC_12_8.
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1

if [[ ! -f ${GEMM_JIT_TEST_NVRTC_12_0:-} || ! -f ${GEMM_JIT_TEST_NVRTC_12_8:-} ]]; then
    echo "NVRTC 12.0 or 12.8 is missing"
    [[ -z ${GEMM_JIT_TEST_STRICT:-} ]] && exit 77
    exit 1
fi

# Each way of feeding wgmma.
PROBLEMS=("4096x4096x4096" "4096x4096x4096 --a tf32" "4096x4096x4096 --a i8 --scaling row" "2048x4096x4096 --rank 64"
    "4096x4096x4096 --a e4m3 --scaling row" "1024x4096x4096 --a e4m3 --scaling block128"
    "512x4096x4096 --a f16 --b u4 --scaling group128" "4096x4096x14336 --groups 8 --variant hopper,swap=1,tile=144x128x64")
for GEMM_JIT_NVRTC in "$GEMM_JIT_TEST_NVRTC_12_0" "$GEMM_JIT_TEST_NVRTC_12_8"; do
    export GEMM_JIT_NVRTC
    for problem in "${PROBLEMS[@]}"; do
        read -ra words <<<"$problem"
        expect 0 "$gemm_jit" compile "${words[@]}" --target sm_90a
        has out '^variant +hopper,'
        has out '^serialized +no$'
        has out '^spill_bytes +0$'
    done
done

expect 0 "$gemm_jit" variants 16x4096x4096 --a e4m3 --target sm_90a
has out 'reduce=cluster'
has out '^skinny,'
expect 0 "$gemm_jit" compile 16x4096x4096 --a e4m3 --target sm_89
expect 0 "$gemm_jit" compile 16x4096x4096 --target sm_120
expect 0 "$gemm_jit" compile 512x512x512 --a e4m3 --target sm_100a --variant tcgen05,cluster=2x1
expect 0 "$gemm_jit" compile 512x512x512 --a e2m1 --microscaling nvfp4 --target sm_120a --variant tma-sync
expect 0 "$gemm_jit" variants 512x512x512 --a e2m1 --microscaling nvfp4 --target sm_100a
lacks out '^tcgen05,'
expect 1 "$gemm_jit" compile 16x4096x4096 --target sm_121
has err 'sm_121 needs a compiler of version 12\.9 or later, and this is NVRTC 12\.8'

# What 12.0 lacks is left out of a search, and named where nothing else would do.
GEMM_JIT_NVRTC=$GEMM_JIT_TEST_NVRTC_12_0
expect 0 "$gemm_jit" variants 16x4096x4096 --a e4m3 --target sm_90a
lacks out 'reduce=cluster|^skinny,|^tiled,'
expect 0 "$gemm_jit" compile 16x4096x4096 --a e4m3 --target sm_90a
expect 0 "$gemm_jit" compile 16x4096x4096 --a f16 --b e4m3 --scaling channel --target sm_89
expect 1 "$gemm_jit" compile 16x4096x4096 --target sm_90a --variant hopper,scheduler=split-k,reduce=cluster
has err 'reduce=cluster needs a compiler of version 12\.1 '
expect 1 "$gemm_jit" compile 16x4096x4096 --a e4m3 --target sm_89
has err 'FP8 mma.sync needs a compiler of version 12\.4 '
expect 1 "$gemm_jit" compile 16x4096x4096 --d e4m3 --target sm_89
has err 'rounding to FP8 needs a compiler of version 12\.1 '
expect 1 "$gemm_jit" compile 16x4096x4096 --target sm_120
has err 'sm_120 needs a compiler of version 12\.8 '
