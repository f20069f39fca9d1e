#!/usr/bin/env bash
# Listing, pinning, forgetting and pruning. Usage: upkeep_test.sh GEMM_JIT
tests=$(realpath "$(dirname "$0")/..")
# shellcheck source=tests/support/expect.sh
source "$tests/support/expect.sh"
gemm_jit=$1
export GEMM_JIT_DB=kernels.db

count() {
    sql kernels.db "SELECT count(*) FROM $1"
}

# The binaries that are not checkers, nor packers.
CANDIDATES="binaries WHERE instr(code, CAST('gemm' || char(0) AS BLOB))"

printf '4x16x16\n16x16x16\n16x16x16 --a f32\n' >workload
expect 0 "$gemm_jit" sweep workload
expect 0 "$gemm_jit" list
has out '^  provisional +9-16 +[0-9.]+ us  16x16x16 --a f32 .*: cpu,'
expect 0 "$gemm_jit" list --target sm_80
is_empty out

# A pin outlasts a sweep, an application's retuning and a change of templates.
variant=cpu,tile=96x128x256,micro=1x4,scheduler=data-parallel
expect 2 "$gemm_jit" pin 10x16x16 --variant cpu,micro=3x3
expect 0 "$gemm_jit" pin 10x16x16 --variant cpu,tile=96x128x256,micro=1x4
has out "^  pinned +9-16 .*$variant$"
expect 0 "$gemm_jit" sweep workload --retune
has out '^already_tuned +1$'
expect 0 "$gemm_jit" run 16x16x16 --retune
expect 0 "$gemm_jit" run 16x16x16 --mode frozen
has out "^variant +$variant$"
mkdir -p other/loops
cat "$tests/../templates/loops/cpu.c" - >other/loops/cpu.c <<<'int edited;'
GEMM_JIT_TEMPLATES=other expect 0 "$gemm_jit" run 16x16x16
has out "^variant +$variant$"
expect 0 "$gemm_jit" unpin 16x16x16
expect 0 "$gemm_jit" sweep workload
has out '^tuned +1$'
expect 1 "$gemm_jit" pin 16x16x16 --backend cuda
expect 1 "$gemm_jit" pin 99x16x16
expect 0 "$gemm_jit" pin 99x16x16 --variant "$variant"
expect 0 "$gemm_jit" run 99x16x16 --mode frozen
has out '^origin +database$'

(($(count "$CANDIDATES") > $(count '(SELECT DISTINCT binary FROM winners)'))) || fail "there is nothing to prune"
expect 0 "$gemm_jit" prune
is "$(count "$CANDIDATES")" "$(count '(SELECT DISTINCT binary FROM winners)')"
is "$(count measurements)" 0
expect 0 "$gemm_jit" run 4x16x16 --mode frozen

# Under a limit, winners give up their binaries but not their variants. From then on, losers' binaries are not kept.
expect 0 "$gemm_jit" list
mv out before
expect 0 "$gemm_jit" prune --max-size 1K
is "$(count "$CANDIDATES")" 1
expect 0 "$gemm_jit" list
cmp before out || fail "pruning has changed the winners"
expect 0 "$gemm_jit" run 16x16x16 --a f32
has out '^origin +database$'
expect 0 "$gemm_jit" run 16x16x16 --a f32 --mode frozen
expect 0 "$gemm_jit" sweep workload --retune
is "$(count "$CANDIDATES")" "$(count '(SELECT DISTINCT binary FROM winners)')"

expect 0 "$gemm_jit" forget 3x16x16
is "$(count 'measurements WHERE m = 4')" 0
is "$(count winners)" 3
expect 1 "$gemm_jit" forget 3x16x16

# What is stale only in this environment stays, unless it is asked for by name.
printf '#!/bin/sh\nexec cc "$@"\n' >other-cc
chmod +x other-cc
GEMM_JIT_CC=./other-cc expect 0 "$gemm_jit" prune --stale
has out "^kept 2 stale winners, timed with the compiler '.+', and the one found here is 'other-cc "
GEMM_JIT_CC=none expect 0 "$gemm_jit" prune --stale
GEMM_JIT_TEMPLATES=other expect 0 "$gemm_jit" prune --stale --json
has out '"cause": "timed with the built-in templates, which GEMM_JIT_TEMPLATES overrides here"'
is "$(count winners)" 3
GEMM_JIT_TEMPLATES=other expect 0 "$gemm_jit" run 2x16x16
expect 0 "$gemm_jit" prune --stale
has out '^kept 1 stale winners, timed with the templates [0-9a-f]+, of another GEMM_JIT_TEMPLATES'
is "$(count winners)" 4
sql kernels.db "UPDATE winners SET timed_templates = '' WHERE m = 2"
expect 0 "$gemm_jit" prune --stale
has out '^kept 1 stale winners'
sql kernels.db "UPDATE winners SET timed_kernel = '' WHERE m = 2"
expect 0 "$gemm_jit" prune --stale
has out '^forgot 1 stale winners, timed with templates that were not recorded'
GEMM_JIT_CC=./other-cc expect 0 "$gemm_jit" prune --all-stale
is "$(sql kernels.db 'SELECT m FROM winners')" 99
expect 0 "$gemm_jit" forget 1x16x16 --every-m
is "$(count winners)" 0

# Each earlier release's winners are stale in any environment.
for release in "$tests"/compat/releases/*; do
    [[ $("$gemm_jit" --version) != "gemm-jit ${release##*/}" ]] || continue
    xz --decompress --stdout "$release/database.db.xz" >kernels.db
    expect 0 "$gemm_jit" list
    grep -q '^  stale' out || continue
    GEMM_JIT_CC=none expect 0 "$gemm_jit" prune --stale
    has out "^forgot [0-9]+ stale winners, timed with the templates of release ${release##*/}$"
    expect 0 "$gemm_jit" prune --stale
    lacks out 'of release'
done
