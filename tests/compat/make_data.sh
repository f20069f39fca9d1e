#!/usr/bin/env bash
# Makes a release's database, with a row in each of its tables, and its exports. Usage: make_data.sh GEMM_JIT RELEASE
tests=$(realpath "$(dirname "$0")/..")
gemm_jit=$(realpath "$1") release=$(realpath "$2")
# shellcheck source=tests/support/expect.sh
source "$tests/support/expect.sh"
export GEMM_JIT_DB=database.db GEMM_JIT_THREADS=2

# The problems of table_user.c. A binary runs only on its own target, so every level of x86-64 gets one.
printf '%s\n' '2x8x32 --a f32' '2x8x32 --a f16 --b i8 --scaling channel --d f32 --constant b' >shipped
expect 0 "$gemm_jit" sweep shipped --budget 3
expect 0 "$gemm_jit" pin 2x8x32 --a f32
for target in x86-64 x86-64-v3 x86-64-v4; do
    expect 0 "$gemm_jit" precompile shipped --target $target
done
expect 0 "$gemm_jit" export -o table.db
expect 0 "$gemm_jit" export -o table.h

# A fault, a comparison, links and misses.
GEMM_JIT_TEMPLATES=$tests/fixtures/hasty expect 0 "$gemm_jit" run 12x8x16 --a f32 --c f32 --budget 1
lacks out hasty
printf 'm,n,k,a,constant\n2,8,32,f32,none\n' >suite.csv
expect 0 "$gemm_jit" bench suite.csv
GEMM_JIT_CPU_DEVICES=2 expect 0 "$gemm_jit" topology --probe
expect 1 "$gemm_jit" run 5x24x8 --a f16 --bias f32 --activation gelu --layout nn --mode frozen
expect 1 "$gemm_jit" run 300x64x256 --a e4m3 --scaling block128 --workspace 4096 --mode frozen

# Winners for GPUs, of every main loop and scheduler. With no compiler they get no binaries, which are large.
export GEMM_JIT_NVRTC=none GEMM_JIT_HIPRTC=none
echo problem,target,variant >gpus.csv
while IFS='|' read -r target variant problem; do
    echo "$problem,$target,\"$variant\"" >>gpus.csv
done <<'END'
sm_90a|hopper,scheduler=persistent|4096x4096x4096 --constant b
sm_90a|hopper,scheduler=hybrid|2000x6144x4096 --a f16 --bias f16 --activation silu
sm_90a|hopper,scheduler=split-k,reduce=cluster|128x4096x4096 --a f16 --b u4 --scaling group128 --zero-points yes
sm_90a|hopper,scheduler=data-parallel|1024x4096x4096 --a e4m3 --scaling block128
sm_90a|hopper|256x4096x4096 --rank 16 --adapters 8 --lora-segments 3
sm_90a|hopper|512x4096x4096 --groups 8 --gating pairs --activation silu
sm_90a|hopper,scheduler=split-tail|4096x4096x14336 --constant b
sm_90a|hopper|64x4096x4096 --b nvfp4
sm_100a|tcgen05|2048x4096x4096 --a e4m3 --microscaling mx
sm_120a|tma-sync|2048x4096x4096
sm_89|skinny|4x4096x8192
sm_80|tiled,scheduler=stream-k|1000x520x4100 --a tf32 --layout tn --c f32
gfx942|tiled,scheduler=split-k,reduce=wave|96x256x8192 --a i8 --scaling row --batch 2
END
expect 0 "$gemm_jit" import gpus.csv
expect 0 "$gemm_jit" export -o "$release/winners.csv"
expect 0 "$gemm_jit" export -o "$release/winners.json"
expect 0 "$gemm_jit" shapes --misses --json
mv out "$release/misses.json"

sql database.db 'DELETE FROM binaries WHERE id NOT IN (SELECT binary FROM winners); VACUUM'
for rows in $(sql database.db .tables) 'measurements WHERE fault NOT NULL' 'winners WHERE pinned'; do
    (($(sql database.db "SELECT count(*) FROM $rows") > 0)) || fail "the database has no $rows"
done
for file in database.db table.db table.h; do
    xz --best --stdout $file >"$release/$file.xz"
done
