#!/usr/bin/env bash
# Compiles the best-ranked variants for each target with the real compiler. None may spill, and the machine code must
# have the target's matrix instruction and wide loads.
# Usage: machine_code_test.sh GEMM_JIT nvidia|amd
set -euo pipefail
gemm_jit=$1
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

PROBLEMS=("16x4096x4096" "320x6144x4096 --a f16 --layout nn" "4096x4096x4096 --bias bf16 --activation silu")
BEST=2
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

# The first variant of each family, less the parameters that only the launch sees.
best_variants() {
    "$gemm_jit" variants "$@" | sed -n "1,${BEST}p"
}

# check TARGET MATRIX_INSTRUCTION WIDE_LOAD
check() {
    local problem variant report words wanted
    for problem in "${PROBLEMS[@]}"; do
        read -ra words <<<"$problem --target $1"
        for variant in $(best_variants "${words[@]}"); do
            report=$("$gemm_jit" compile "${words[@]}" --variant "$variant" -o "$folder/binary")
            { echo "$report" && "${disassemble[@]}" "$folder/binary"; } >"$folder/text"
            for wanted in "$2" "$3" '^spill_bytes +0$' '^serialized +no$'; do
                if ! grep -Eq "$wanted" "$folder/text"; then
                    echo "${words[*]} --variant $variant has no $wanted"
                    failures=$((failures + 1))
                fi
            done
            compiled=$((${compiled:-0} + 1))
        done
    done
}

if [[ $2 == nvidia ]]; then
    disassemble=("${GEMM_JIT_TEST_NVDISASM:-nvdisasm}")
    need NVRTC has_compiler nvrtc
    need nvdisasm "${disassemble[0]}" --version
    for target in sm_80 sm_86 sm_89 sm_100 sm_120; do
        check $target 'HMMA\.16816' 'LDG(STS)?\.E\S*\.128'
    done
    check sm_90a 'HGMMA\.64x|HMMA\.16816' 'UTMALDG|LDG\.E\S*\.128'
else
    disassemble=("${GEMM_JIT_TEST_OBJDUMP:-llvm-objdump-19}" --disassemble)
    need hiprtc has_compiler hiprtc
    need "LLVM 19's objdump" "${disassemble[0]}" --version
    for target in gfx90a gfx942; do
        check $target v_mfma_f32_16x16x16 global_load_dwordx4
    done
    for target in gfx1100 gfx1201; do
        check $target v_wmma_f32_16x16x16 global_load_b128
    done
fi
echo "$compiled kernels compiled, $failures faults"
((failures == 0))
