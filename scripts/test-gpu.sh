#!/usr/bin/env bash
# Runs the GPU tests, and then every main loop, scheduler and layout again under compute-sanitizer's memcheck.
# Usage: scripts/test-gpu.sh [FOLDER]
# FOLDER holds gpu_*_test executables that were built elsewhere, with gemm-jit one folder up; without it they are built here.
# tests/gpu/variants_test.c lists the variables that choose among its cases.
set -euo pipefail
tests=${1:+$(realpath "$1")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

SKIPPED=77

if [[ -z $tests ]]; then
    folder=${BUILD_DIR:-build}
    configure_tests "$folder"
    build "$folder" gemm-jit
    build "$folder" gpu_tests
    provide_nvrtc "$folder" || die "NVRTC is $(info_line "$folder" nvrtc)"
    tests=$folder/tests
fi

# The run under memcheck finds its kernels already compiled.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GEMM_JIT_TEST_DB=${GEMM_JIT_TEST_DB:-$scratch/kernels.db}

failed=()

# run NAME COMMAND...
run() {
    local name=$1 status=0 start=$SECONDS
    shift
    say "$name"
    "$@" || status=$?
    ((status != SKIPPED)) || [[ $name == gpu_ranks_test ]] || die "these tests need an NVIDIA GPU"
    ((status == 0 || status == SKIPPED)) || failed+=("$name")
    echo "$name took $((SECONDS - start)) s"
}

for test in "$tests"/gpu_*_test; do
    run "${test##*/}" "$test"
done

run "sweep/faults" tests/sweep/faults_test.sh "$(realpath "$tests/../gemm-jit")" cuda

if sanitizer=$(PATH=$PATH:${CUDA_HOME:-/usr/local/cuda}/bin command -v compute-sanitizer); then
    run memcheck "$sanitizer" --tool memcheck --error-exitcode 1 --print-limit 10 "$tests/gpu_variants_test"
else
    say "memcheck was not run: compute-sanitizer, a part of the CUDA toolkit, is not installed"
fi

((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
say "The GPU tests passed"
