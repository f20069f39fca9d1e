#!/usr/bin/env bash
# Compiles the best-ranked variants for each target with the real compiler. None may spill, and the machine code must
# have the target's matrix instruction, wide loads and, with dependent launch, the wait for the previous kernel.
# Usage: machine_code_test.sh GEMM_JIT nvidia|blackwell|amd|gfx950 CLANG_HIPRTC
set -euo pipefail
gemm_jit=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

PROBLEMS=("16x4096x4096" "320x6144x4096 --a f16 --layout nn" "4096x4096x4096 --bias bf16 --activation silu")
WEIGHTS=("16x4096x4096 --a f16 --b u4 --scaling group128" "512x4096x4096 --b u4 --scaling group32 --zero-points yes"
    "64x4096x4096 --b i8 --scaling channel" "16x4096x4096 --a f16 --b e4m3 --scaling channel")
FP8=("16x4096x4096 --scaling row" "1024x4096x4096 --scaling block128")
INT8=("16x4096x4096 --a i8 --d i32" "1024x4096x4096 --a i8 --scaling row")
FUSED=("16x4096x4096 --a f16 --b u4 --scaling group128 --rank 16 --adapters 8" "2048x4096x4096 --rank 64"
    "512x4096x4096 --groups 8")
GATED="2048x8192x4096 --gating pairs --activation silu"
WIDE=2048x2048x2048
MXFP8="$WIDE --a e4m3 --microscaling mx"
FP4=("$WIDE --a e2m1 --microscaling mx" "16x4096x4096 --b e2m1 --microscaling nvfp4")
declare -A PDL_WAIT=([sm_90a]=ACQBULK [sm_100]=ACQBULK [sm_100a]=ACQBULK [sm_120]=ACQBULK [sm_120a]=ACQBULK)
declare -A BEST=([sm_80]=2 [sm_89]=2 [sm_90a]=2 [gfx942]=2) # how many variants of a problem; elsewhere one
# What ptxas 13.0 can make of max(min(x, 8), 0) == 8. On an H100 its predicate held for x = 1.
MISCOMPILED='VIMNMX\.RELU \w+, P[0-9]'
failures=0

# need WHAT COMMAND...: skips the test unless the command succeeds.
need() {
    "${@:2}" &>/dev/null && return
    echo "$1 is missing"
    [[ -n ${GEMM_JIT_TEST_STRICT:-} ]] && exit 1
    exit 77
}

has_compiler() {
    [[ $("$gemm_jit" info --db :memory: | grep "^$1 ") != *unavailable* ]]
}

# The first variant of each family, less the parameters that only the launch sees. They must match `only`, if it is set.
best_variants() {
    "$gemm_jit" variants "$@" | grep -E "${only:-}" | sed -n "1,${BEST[$target]:-1}p"
}

# check TARGET MATRIX_INSTRUCTION WIDE_LOAD PROBLEM...
check() {
    local target=$1 problem variants variant report words wanted
    for problem in "${@:4}"; do
        read -ra words <<<"$problem --target $1"
        variants=$(best_variants "${words[@]}")
        for variant in $variants; do
            report=$("$gemm_jit" compile "${words[@]}" --variant "$variant" -o "$folder/binary")
            { echo "$report" && "${disassemble[@]}" "$folder/binary"; } >"$folder/text"
            for wanted in "$2" "$3" "${PDL_WAIT[$1]:-.}" '^spill_bytes +0$' '^serialized +no$'; do
                if ! grep -Eq "$wanted" "$folder/text"; then
                    echo "${words[*]} --variant $variant has no $wanted ($(grep ^spill_bytes <<<"$report" | tr -s " "))"
                    failures=$((failures + 1))
                fi
            done
            if grep -E "$MISCOMPILED" "$folder/text"; then
                echo "${words[*]} --variant $variant has an instruction that ptxas gets wrong"
                failures=$((failures + 1))
            fi
            compiled=$((${compiled:-0} + 1))
        done
    done
}

use_nvidias_tools() {
    disassemble=("${GEMM_JIT_TEST_NVDISASM:-nvdisasm}" --print-code --no-dataflow)
    need NVRTC has_compiler nvrtc
    need nvdisasm "${disassemble[0]}" --version
}

if [[ $2 == nvidia ]]; then
    use_nvidias_tools
    load='UTMALDG|LDG(STS)?\.E\S*\.128'
    for target in sm_80 sm_86 sm_89 sm_100 sm_120; do
        check $target 'HMMA\.16816' "$load" "${PROBLEMS[@]}" "${WEIGHTS[@]}"
        check $target 'IMMA\.16832' "$load" "${INT8[@]}"
    done
    for target in sm_80 sm_86 sm_100; do
        check $target 'HMMA\.16816' "$load" "${FP8[@]/%/ --a e4m3}"
    done
    for target in sm_89 sm_120; do
        check $target 'QMMA\.16832' "$load" "${FP8[@]/%/ --a e4m3}"
    done
    check sm_90a 'HGMMA\.64x|HMMA\.16816' "$load" "${PROBLEMS[@]}" "${WEIGHTS[@]}" "${FUSED[@]}"
    check sm_90a 'IGMMA\.64x|IMMA\.16832' "$load" "${INT8[@]}"
    check sm_90a 'QGMMA\.64x|HMMA\.16816' "$load" "${FP8[@]/%/ --a e4m3}"
    BEST=()
    check sm_90a 'HGMMA\.64x' "$load" "$GATED"
    check sm_90a 'HGMMA\.64x\S*TF32' "$load" "$WIDE --a tf32" "$WIDE --a f32 --math 3xtf32"
    check sm_90a 'HGMMA\.64x' "$load" "$WIDE --a f32 --math 3xf16"
    check sm_90a FFMA "$load" "$WIDE --a f32"
    check sm_90a DMMA "$load" "$WIDE --a f64"
    check sm_80 'HMMA\.1688\S*TF32' "$load" "$WIDE --a tf32"
    check sm_80 DMMA "$load" "$WIDE --a f64"
elif [[ $2 == blackwell ]]; then
    use_nvidias_tools
    only=^tcgen05,
    check sm_100a UTCHMMA LDTM "${PROBLEMS[@]}" "${FUSED[@]:1}" "$GATED" "$WIDE --a tf32"
    check sm_100a UTCIMMA LDTM "${INT8[1]}"
    check sm_100a UTCQMMA LDTM "${FP8[@]/%/ --a e4m3}"
    check sm_100a UTCQMMA UTCCP "$MXFP8"
    check sm_100a UTCOMMA UTCCP "${FP4[@]}"
    check sm_100f UTCOMMA UTCCP "${FP4[0]}"
    check sm_103a UTCHMMA LDTM "${PROBLEMS[0]}"
    only='^tcgen05,.*cluster=2x1'
    check sm_100a 'UTCHMMA\.2CTA' 'UTMALDG\.3D\.2CTA' "$WIDE"
    only=^tma-sync,
    check sm_120a 'HMMA\.16816' UTMALDG "${PROBLEMS[@]}"
    check sm_120a 'IMMA\.16832' UTMALDG "${INT8[1]}"
    check sm_120a 'QMMA\.SF\.16832' UTMALDG "${FP8[@]/%/ --a e4m3}" "$MXFP8"
    check sm_120a 'OMMA\.SF\.16864' UTMALDG "${FP4[@]}"
    check sm_120f 'OMMA\.SF\.16864' UTMALDG "${FP4[0]}"
    only='^tma-sync,.*tile=128x256' # whose registers are redistributed only if no load is a call
    check sm_121a USETMAXREG UTMALDG "4096x4096x64"
    only=^tiled,
    check sm_120a 'QMMA\.SF\.16832' LDGSTS "$WIDE --a e4m3"
elif [[ $2 == amd ]]; then
    disassemble=("${GEMM_JIT_TEST_OBJDUMP:-llvm-objdump-19}" --disassemble)
    need hiprtc has_compiler hiprtc
    need "LLVM 19's objdump" "${disassemble[0]}" --version
    load=buffer_load_dwordx4
    for target in gfx90a gfx942; do
        check $target v_mfma_f32_16x16x16 $load "${PROBLEMS[@]}" "${WEIGHTS[@]}"
        check $target v_mfma_i32_16x16x $load "${INT8[@]}"
    done
    for target in gfx1100 gfx1201; do
        check $target v_wmma_f32_16x16x16 buffer_load_b128 "${PROBLEMS[@]}" "${WEIGHTS[@]}" "${FP8[@]/%/ --a e5m2}"
        check $target v_wmma_i32_16x16x16_iu8 buffer_load_b128 "${INT8[@]}"
    done
    BEST=()
    check gfx90a v_mfma_f32_16x16x16 $load "${FP8[@]/%/ --a e4m3}"
    check gfx942 v_mfma_f32_16x16x32_fp8 $load "${FP8[@]/%/ --a e4m3}" "${FP8[@]/%/ --a e4m3_fnuz}"
    check gfx942 v_mfma_f32_16x16x16 $load "${FUSED[@]}" "$GATED"
    for target in gfx90a gfx942; do
        check $target 'v_mfma_f32_16x16x4_?f32' $load "$WIDE --a f32"
        check $target 'v_mfma_f64_16x16x4_?f64' $load "$WIDE --a f64"
    done
    check gfx1100 v_fma_f64 buffer_load_b128 "$WIDE --a f64"
else
    export GEMM_JIT_HIPRTC=$3
    disassemble=(llvm-objdump-22 --disassemble)
    need clang-22 clang-22 --version
    need "LLVM 22's objdump" "${disassemble[0]}" --version
    load='buffer_load_dwordx4 .* lds'
    check gfx950 'v_mfma_f32_16x16x32_b?f16' "$load" "${PROBLEMS[@]}" "${WEIGHTS[@]}" "${FUSED[0]}"
    check gfx950 v_mfma_i32_16x16x64_i8 "$load" "${INT8[@]}"
    check gfx950 'v_mfma(_scale)?_f32_16x16x128_f8f6f4' "$load" "${FP8[@]/%/ --a e4m3}"
    check gfx950 v_mfma_f32_16x16x4_f32 "$load" "$WIDE --a f32"
    check gfx950 v_mfma_f64_16x16x4_f64 "$load" "$WIDE --a f64"
fi
echo "$compiled kernels compiled, $failures faults"
((failures == 0))
