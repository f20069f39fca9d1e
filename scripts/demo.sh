#!/usr/bin/env bash
# Installs what is missing, builds, tunes a problem on the best device here, and runs it again from the database.
# Usage: scripts/demo.sh [PROBLEM [OPTION]...], as `gemm-jit run` takes them.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=${BUILD_DIR:-build}
configure "$folder"
build "$folder" gemm-jit

choice=$(info_line "$folder" default)
case $choice in
cuda*)
    provide_nvrtc "$folder" || die "the GPU needs NVRTC: $(info_line "$folder" nvrtc)"
    problem=(16x2560x8192 --a bf16)
    ;;
cpu*)
    problem=(512x512x512 --a f32)
    ;;
*)
    die "no device can be used: $choice"
    ;;
esac
if (($# > 0)); then
    problem=("$@")
fi

# A database of its own, so that the first run always has to tune.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export GEMM_JIT_DB=$scratch/demo.db

say "What this machine has"
"$folder/gemm-jit" info
say "The back end is $choice"

say "First run, which generates, compiles, verifies and times kernels: gemm-jit run ${problem[*]}"
"$folder/gemm-jit" run "${problem[@]}"

say "Second run, in a new process: the winner comes from the database, and nothing is compiled"
"$folder/gemm-jit" run "${problem[@]}"

if [[ ${GEMM_JIT_NVRTC:-} == "$DEPS"/* ]]; then
    say "For your own runs: export GEMM_JIT_NVRTC=$GEMM_JIT_NVRTC"
fi
