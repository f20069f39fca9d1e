#!/usr/bin/env bash
# Fuzzes the parsers under AddressSanitizer and UndefinedBehaviorSanitizer, installing what is missing.
# Usage: scripts/fuzz.sh [SECONDS [TARGET]...]    each target of tests/fuzz/targets/ runs so long; default: 60, and all
# What libFuzzer learns is kept for the next run, in the build folder's corpus/.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=${BUILD_DIR:-build}-fuzz
seconds=${1:-60}
[[ $seconds =~ ^[1-9][0-9]*$ ]] || die "SECONDS is '$seconds': it must be a whole number above 0"
mapfile -t targets < <(basename --suffix .c tests/fuzz/targets/*.c)
(($# < 2)) || targets=("${@:2}")

# fuzz TARGET
fuzz() {
    local learnt=$folder/corpus/$1 log=$folder/$1.log seeds=("tests/fuzz/corpus/$1")
    [[ $1 != workload ]] || seeds+=(tests/fixtures/workloads)
    mkdir -p "$learnt"
    if "$folder/tests/fuzz/fuzz_$1" -max_total_time="$seconds" -max_len=4096 -timeout=60 -print_funcs=0 \
        -artifact_prefix="$folder/$1-" "$learnt" "${seeds[@]}" &>"$log"; then
        echo "$1: $(tail -n 1 "$log")"
    else
        grep -av '^#[0-9]' "$log" | tail -n 60
        echo "$1: FAILED. Once it is mended, put the input named above into ${seeds[0]}"
        return 1
    fi
}

install_packages clang libclang-rt-dev llvm # the last names the functions in a report
configure "$folder" -DCMAKE_C_COMPILER=clang -DCMAKE_BUILD_TYPE=None "-DCMAKE_C_FLAGS=-O1 -g1" -DGEMM_JIT_FUZZ=ON \
    -DGEMM_JIT_SANITIZE=address,undefined -DGEMM_JIT_MPI=OFF -DGEMM_JIT_HWLOC=OFF
build "$folder" fuzzers

say "Fuzzing each target for $seconds s"
export -f fuzz
export folder seconds
# shellcheck disable=SC2016
printf '%s\n' "${targets[@]}" | xargs -P "$JOBS" -n 1 bash -c 'fuzz "$1"' fuzz || die "a target failed"
