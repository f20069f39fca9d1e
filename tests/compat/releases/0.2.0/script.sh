#!/usr/bin/env bash
# A user's script, written for this release: the variables, commands and words that it added. Usage: script.sh GEMM_JIT
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../../../support/expect.sh"
gemm_jit=$1

GEMM_JIT_RIVAL=libnamed.so expect 0 "$gemm_jit" info
has out 'libnamed\.so'
mkdir folder && ln -s "$(ldd "$gemm_jit" | grep -o '/[^ ]*/libm\.so[^ ]*')" folder/libnvrtc.so.13
GEMM_JIT_NVRTC='' GEMM_JIT_NVRTC_PATH=$PWD/folder expect 0 "$gemm_jit" info
has out '^nvrtc .*is not NVRTC'

GEMM_JIT_MODE=background expect 0 "$gemm_jit" run 2x8x8 --a f32 --budget 0.01
export ASAN_OPTIONS=verify_asan_link_order=0 # a sanitised drop-in is loaded into programs that are not
expect 0 "$gemm_jit" exec --always --report -- true
expect 3 "$gemm_jit" exec --reproducible -- sh -c 'exit 3'
expect 0 "$gemm_jit" variants 1x8x8 --epilogue 'gain: bf16[n]; d = gelu_derivative(acc) * gain; top = row_max(acc)'
for format in mxfp4 nvfp4 nf4; do
    expect 0 "$gemm_jit" variants 1x64x64 --b $format
done
for target in sm_100a sm_120a gfx950; do
    expect 0 "$gemm_jit" variants 1x8x8 --target $target
done
