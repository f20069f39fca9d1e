#!/usr/bin/env bash
# Runs the reference BLAS's level-3 test program, from Debian's libblas-test, against gemm_jit().
# Usage: reference_test.sh ADAPTER sgemm|dgemm [FOLDER OF THE PROGRAMS]
# GEMM_JIT_BACKEND chooses the back end; default: cpu. GEMM_JIT_TEST_EVERY=1 takes the package's own sizes.
adapter=$(realpath "$1") routine=${2^^} letter=${2:0:1} backend=${GEMM_JIT_BACKEND:-cpu}
programs=$(realpath -m "${3:-/usr/lib/$(uname -m)-linux-gnu/blas}")
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"

# Every problem needs a kernel chosen and verified, so the time grows as the cube of their number.
SIZES=(0 1 2 9)

if [[ ! -x $programs/xblat3$letter ]]; then
    echo "$programs/xblat3$letter is missing: install libblas-test"
    [[ -n ${GEMM_JIT_TEST_STRICT:-} ]] && exit 1
    exit 77
fi

# The package's own threshold and factors, for this routine alone.
sed -E "/^$routine /! s/^([A-Z0-9 ]{6}) T PUT/\1 F PUT/" "$programs/${letter}blat3.in" >input
if [[ -z ${GEMM_JIT_TEST_EVERY:-} ]]; then
    sed -i -e "/NUMBER OF VALUES OF N$/ c ${#SIZES[@]}" -e "/  VALUES OF N$/ c ${SIZES[*]}" input
fi

expect 0 env LD_PRELOAD="$adapter" GEMM_JIT_BACKEND="$backend" GEMM_JIT_MODE=predict GEMM_JIT_DB=:memory: \
    "$programs/xblat3$letter" <input

# The program's status is 0 whatever it finds. It marks each failure and suspect result with stars.
summary=${letter}blat3.out
cat "$summary" out
lacks "$summary" '\*\*\*'
has "$summary" "^ $routine +PASSED THE TESTS OF ERROR-EXITS$"
has "$summary" "^ $routine +PASSED THE COMPUTATIONAL TESTS"
has "$summary" '^ END OF TESTS$'

# The system's BLAS would pass too, so every call must have come to the adapter.
calls=$(sed -En 's/.*COMPUTATIONAL TESTS \( *([1-9][0-9]*) CALLS\)$/\1/p' "$summary")
has out "^adapter: $calls products, [1-9][0-9]* refusals$"
