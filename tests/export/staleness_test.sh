#!/usr/bin/env bash
# A winner goes stale only when its own code changes, and every command agrees. Usage: staleness_test.sh GEMM_JIT
templates=$(realpath "$(dirname "$0")/../../templates")
# shellcheck source=tests/support/expect.sh
source "$templates/../tests/support/expect.sh"
gemm_jit=$1

PLAIN=(16x16x32 --a f32 --activation relu)
PACKED=(2x8x32 --a f16 --b i8 --scaling channel --d f32 --constant b)
printf '%s\n' "${PLAIN[*]}" "${PACKED[*]}" >workload
expect 0 "$gemm_jit" sweep workload --db tuned.db
sql tuned.db 'UPDATE winners SET budget = 3, provisional = 0'
expect 0 "$gemm_jit" run "${PACKED[@]}" --db tuned.db # for the packer
expect 0 "$gemm_jit" export --db tuned.db -o tuned.csv
expect 0 "$gemm_jit" export --db tuned.db -o table.db
export GEMM_JIT_DB=kernels.db

# overlay NAME: a copy of the templates to edit, and of the database to try it on.
overlay() {
    cp -r "$templates" "$1"
    cp tuned.db kernels.db
    export GEMM_JIT_TEMPLATES=$PWD/$1
}

comment_everywhere() {
    find "$GEMM_JIT_TEMPLATES" -name '*.lua' -exec sed -i '1i -- a comment' {} +
    find "$GEMM_JIT_TEMPLATES" \( -name '*.c' -o -name '*.cu' \) -exec sed -i '1i // a comment\n@ -- another' {} +
}

# serves ORIGIN ARGUMENT...
serves() {
    expect 0 "$gemm_jit" run "${@:2}"
    has out "^origin +$1$"
    has out '^compiles +0$'
    is_empty err
}

winners_are_in_use() {
    for mode in tune predict frozen; do
        serves database "${PLAIN[@]}" --mode $mode
    done
    serves database "${PACKED[@]}" --mode frozen
    GEMM_JIT_CC=none GEMM_JIT_TABLES=table.db serves table "${PACKED[@]}" --mode frozen --db :memory:
    expect 0 "$gemm_jit" check table.db workload
    for compiler in cc none; do
        GEMM_JIT_CC=$compiler expect 0 "$gemm_jit" list
        is "$(grep -c '^  final' out)" 2
    done
    expect 0 "$gemm_jit" report
    lacks out '>stale<'
    expect 0 "$gemm_jit" sweep workload
    has out '^already_tuned +2$'
    expect 0 "$gemm_jit" precompile workload
    has out '^ready +2$'
    expect 0 "$gemm_jit" import tuned.csv
    has out '^kept +2$'
    expect 0 "$gemm_jit" prune --all-stale
    expect 0 "$gemm_jit" export
    cmp out tuned.csv || fail "the winners have changed"
}

overlay commented
comment_everywhere
winners_are_in_use
# A short sweep's provisional winner does not replace a final one that is current.
expect 0 "$gemm_jit" sweep workload --retune
is "$(sql kernels.db 'SELECT sum(provisional) FROM winners')" 0
# Frozen mode serves another m and another number of threads with it.
GEMM_JIT_THREADS=3 serves nearest 100x16x32 --a f32 --activation relu --mode frozen

overlay extended
sed -i 's/^    relu = {/    twice = { kernel = "2 * x", reference = "2 * x", slope = "2", error = "0" },\n&/' \
    extended/tables/activations/relu.lua
expect 0 "$gemm_jit" emit 16x16x32 --a f32 --activation twice
winners_are_in_use

overlay hopper
echo 'struct Edited {};' >>hopper/loops/hopper/kernel.cu
winners_are_in_use

overlay edited
echo 'int edited;' >>edited/loops/cpu.c
expect 1 "$gemm_jit" run "${PLAIN[@]}" --mode frozen
expect 0 "$gemm_jit" list
is "$(grep -c '^  stale' out)" 2
expect 0 "$gemm_jit" report
has out '>stale<'
expect 0 "$gemm_jit" import tuned.csv
has out '^replaced +2$'
expect 0 "$gemm_jit" sweep workload
has out '^tuned +2$'
is "$(sql kernels.db 'SELECT sum(provisional) FROM winners')" 2

"$gemm_jit" info | grep -q '^nvrtc *NVRTC' || exit 0
echo '4096x4096x4096 --a bf16' >large
GEMM_JIT_TEMPLATES='' expect 0 "$gemm_jit" precompile large --target sm_90a --backend cuda --db h100.db
GEMM_JIT_TEMPLATES=commented expect 0 "$gemm_jit" precompile large --target sm_90a --backend cuda --db h100.db
has out '^ready +1$'
has out '^compiles +0$'
GEMM_JIT_TEMPLATES=hopper expect 0 "$gemm_jit" precompile large --target sm_90a --backend cuda --db h100.db
has out '^built +1$'
