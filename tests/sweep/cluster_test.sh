#!/usr/bin/env bash
# One workload over MPI ranks, and over the shards of a job array. Usage: cluster_test.sh GEMM_JIT [MPIEXEC]
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1 mpiexec=${2:-}

seq -f '%gx16x16' 128 128 1152 >workload

for shard in 1 2 3; do
    GEMM_JIT_THREADS=1 expect 0 "$gemm_jit" sweep workload --shard $shard/3 --db shard$shard.db
    has out '^tuned +3$'
done
expect 0 "$gemm_jit" import shard?.db --db merged.db
has out '^added +9$'
expect 0 "$gemm_jit" check merged.db workload
GEMM_JIT_THREADS=1 expect 0 "$gemm_jit" sweep workload --shard 0/3 --db shard3.db
has out '^already_tuned +3$'

if [[ -z $mpiexec ]]; then
    OMPI_COMM_WORLD_SIZE=3 expect 2 "$gemm_jit" sweep workload
    has err 'built without MPI'
    [[ -z ${GEMM_JIT_TEST_STRICT:-} ]] || fail "MPI is not installed"
    exit 77
fi

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_rmaps_base_oversubscribe=1
export PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe
export ASAN_OPTIONS=detect_leaks=0 # Open MPI has leaks of its own

# Each rank has a folder of its own, as if it were on another machine, and only the first has the workload.
mkdir rank{0,1,2}
cp workload rank0
cat >in-own-folder <<'END'
#!/bin/sh
cd "rank${OMPI_COMM_WORLD_RANK:-$PMI_RANK}" && exec "$@"
END
chmod +x in-own-folder

expect 0 "$mpiexec" -n 3 ./in-own-folder "$gemm_jit" sweep workload --db kernels.db --budget 0.3 --json
has out '"tuned": 9,'
is "$(grep -c '"problem"' out)" 9
is "$(grep '"problem"' out | sort --unique | wc -l)" 9
for rank in 0 1 2; do
    has out "\"worker\": $rank,"
done
is "$(find rank1 rank2 -type f)" ''
share=$(($(nproc) / 3))
is "$(sql rank0/kernels.db "SELECT count(*) FROM winners WHERE sms <= max($share, 1) OR $(nproc) > 4")" 9
expect 0 "$mpiexec" -n 3 ./in-own-folder "$gemm_jit" sweep workload --db kernels.db --budget 0.3
has out '^already_tuned +9$'

# Bad input on the first rank ends them all.
expect 2 "$mpiexec" -n 3 ./in-own-folder "$gemm_jit" sweep absent
has err 'cannot read absent'

# A rank with no device leaves the work to the others.
echo 8x8x8 >one
expect 0 "$mpiexec" -n 1 "$gemm_jit" sweep one --db partial.db : -n 1 "$gemm_jit" sweep one --device 7
has err 'worker 1 cannot go on.*device is 7'
has out '^tuned +1$'

# Tasks that MPI cannot join would each do all the work.
SLURM_STEP_NUM_TASKS=4 expect 2 "$gemm_jit" sweep one
has err 'MPI cannot see the others'
