#!/usr/bin/env bash
# A sweep's order, and its stops and starts. Usage: resume_test.sh GEMM_JIT
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1

problems_in() {
    grep -Eo ' [0-9]+x[0-9]+x[0-9]+ -' "$1" | tr -d ' -' | xargs
}

# 9 and 12 share a range of m, and so a winner.
printf 'm,n,k,count\n4,16,16,1\n9,16,16,1\n12,16,16,2\n1,16,16,1000\n8,8,8,1\n' >weighted.csv
expect 0 "$gemm_jit" sweep - --db kernels.db <weighted.csv
is "$(problems_in out)" '1x16x16 12x16x16 4x16x16 8x8x8'
has err '0 of 4 done'
expect 0 "$gemm_jit" sweep weighted.csv --db kernels.db
has out '^tuned +0$'
has out '^already_tuned +4$'

# A short budget's winners are provisional, and a sweep with more redoes them. So does any, of an application's.
echo 8x8x8 >one
expect 0 "$gemm_jit" sweep one --db kernels.db --budget 1
has out '^final .* 8x8x8 '
expect 0 "$gemm_jit" run 8x8x8 --db kernels.db --retune
expect 0 "$gemm_jit" sweep one --db kernels.db
has out '^tuned +1$'

# Starts a sweep of `many`, and returns when it has two problems behind it.
seq -f '%gx16x16' 128 128 1024 >many
start_sweep() {
    "$gemm_jit" sweep many --retune --budget 0.3 --db "$1" >stopped 2>err &
    sweep=$!
    until (($(wc -l <stopped) >= 2)); do
        kill -0 $sweep || fail "the sweep has ended too soon"
        sleep 0.02
    done
    worker=$(pgrep --parent $sweep)
}

resumes_with_nothing_lost() {
    local problem
    while [[ $(ps -o stat= -p "$worker") == [^Z]* ]]; do
        sleep 0.02
    done
    is "$(sql "$1" 'PRAGMA integrity_check')" ok
    expect 0 "$gemm_jit" sweep many --budget 0.3 --db "$1"
    lacks out '^tuned +0$'
    for problem in $(problems_in stopped); do
        lacks out " $problem "
    done
    is "$(sql "$1" 'SELECT count(*) FROM winners')" 8
}

for signal in KILL TERM INT; do
    cp kernels.db $signal.db # for its binaries
    sql $signal.db 'DELETE FROM winners'
    : >stopped
    start_sweep $signal.db
    kill -$signal $sweep
    [[ $signal == KILL ]] || kill -$signal "$worker" # as a batch system signals every process of a job
    wait $sweep && fail "a sweep that was stopped reports success"
    [[ $signal == KILL ]] || has err 'stopped with [1-6] problems left'
    lacks err 'rejected|lost'
    resumes_with_nothing_lost $signal.db
done

# A worker that is killed from outside is replaced, and no candidate gets the blame.
: >stopped
start_sweep KILL.db
kill -KILL "$worker"
wait $sweep || fail "the sweep has failed"
has stopped '^tuned +8$'
has stopped '^faults +0$'

expect 0 "$gemm_jit" sweep many --retune --budget 1000 --deadline 0.001 --db kernels.db
has out '^left +8$'
has err 'deadline'

# An exhaustive sweep times all that `variants` lists, and a shorter one leaves its winner alone.
expect 0 "$gemm_jit" sweep one --exhaustive --db every.db
expect 0 "$gemm_jit" variants 8x8x8 --exhaustive
is "$(sql every.db 'SELECT variant FROM measurements WHERE microseconds > 0' | sort)" "$(sort out)"
expect 0 "$gemm_jit" sweep one --budget 100 --db every.db
has out '^already_tuned +1$'

# What applications missed, from the database or from their log.
GEMM_JIT_LOG=1 expect 0 "$gemm_jit" run 5x24x8 --a f16 --bias f16 --mode predict --db kernels.db
mv err application.log
expect 0 "$gemm_jit" shapes application.log
mv out logged.csv
expect 0 "$gemm_jit" shapes --misses --db kernels.db
cmp out logged.csv || fail "the log and the database disagree"
has out '^,,5,24,8,f16,.*,f16$'
expect 0 "$gemm_jit" sweep --misses --db kernels.db
has out '^tuned +1$'
expect 0 "$gemm_jit" run 5x24x8 --a f16 --bias f16 --mode frozen --db kernels.db
has out '^origin +database$'
is "$(sql kernels.db 'SELECT count(*) FROM misses')" 0

# What no kernel serves is no failure. What is wrong is one, and the rest is still tuned.
printf '8x8x8 --rank 4 --groups 2\n8x8x16 --scaling row\n8x8x24\n' >mixed
expect 1 "$gemm_jit" sweep mixed --db kernels.db
has out '^unsupported +8x8x8 '
has out "^failed +8x8x16 .*scale cannot be 'row'"
has out '^tuned +1$'

GEMM_JIT_CC=no-such-compiler expect 1 "$gemm_jit" sweep many --db fresh.db
has err no-such-compiler
echo 'not a database, but something that a user would miss' >notes.txt
expect 1 "$gemm_jit" sweep one --db notes.txt
has err 'notes.txt cannot be used'
has notes.txt '^not a database'
