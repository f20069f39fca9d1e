#!/usr/bin/env bash
# A table's kernel is not used where the user's templates, or a later release, would give another result.
# Usage: outdated_test.sh GEMM_JIT DRIVER_FOLDER
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"
gemm_jit=$1 driver=$2

PLAIN=(2x8x32 --a f32)
RELU=(2x8x32 --a f32 --activation relu)
INVARIANT=(2x8x32 --a f32 --activation gelu --batch-invariant yes)
STATIC_I8=(2x8x32 --a f16 --b i8 --scale-a tensor --scale-b row)
LONG_I8=(1x8x131072 --a i8 --d f32)

# serves TABLE MODE ORIGIN PROBLEM...
serves() {
    GEMM_JIT_TABLES=$1 expect 0 "$gemm_jit" run "${@:4}" --mode "$2" --db :memory:
    has out "^origin +$3$"
    [[ $3 != table ]] || expect 0 "$gemm_jit" check "$1" - <<<"${*:4}"
}

# refuses TABLE REASON PROBLEM...
refuses() {
    GEMM_JIT_TABLES=$1 expect 1 "$gemm_jit" run "${@:3}" --mode frozen --db :memory:
    has err "the winner in the table .*$1 is not used: .*$2.*gemm-jit import"
    expect 1 "$gemm_jit" check "$1" - <<<"${*:3}"
    has err "does not count.*$2"
}

# rebuild TABLE NEW_TABLE: as the error says.
rebuild() {
    expect 0 "$gemm_jit" import "$1" --db "$2.imported"
    expect 0 "$gemm_jit" export --format db --db "$2.imported" -o "$2"
}

# make_table TABLE COMMAND [FLAG]...: of the problems on standard input.
make_table() {
    expect 0 "$gemm_jit" "$2" - --db "$1.tuned" "${@:3}"
    expect 0 "$gemm_jit" export --db "$1.tuned" -o "$1"
}

# The first release's kernels are known by their recipes' version.
mkdir -p first/engine
sed 's/^local VERSION = .*/local VERSION = 1/' "$root/templates/engine/recipe.lua" >first/engine/recipe.lua
printf '%s\n' "${RELU[*]}" "${STATIC_I8[*]}" "${LONG_I8[*]}" | GEMM_JIT_TEMPLATES=first make_table first-release.db sweep
serves first-release.db frozen table "${RELU[@]}"
refuses first-release.db 'turns NaN into 0' "${STATIC_I8[@]}"
refuses first-release.db 'sums of i8 overflow' "${LONG_I8[@]}"
serves first-release.db predict predicted "${STATIC_I8[@]}"
rebuild first-release.db corrected.db
serves corrected.db frozen table "${STATIC_I8[@]}"

# A kernel that was compiled for another m would give other bits.
printf '%s\n' "${INVARIANT[*]}" | GEMM_JIT_TEMPLATES=first make_table invariant.db sweep
serves invariant.db predict predicted "${INVARIANT[@]}"
serves invariant.db frozen table "${INVARIANT[@]}"
GEMM_JIT_CC=/nonexistent serves invariant.db predict table "${INVARIANT[@]}"
serves first-release.db predict table "${RELU[@]}"
rebuild invariant.db current.db
serves current.db predict table "${INVARIANT[@]}"

if "$gemm_jit" info | grep -q '^nvrtc *NVRTC'; then
    TF32=(64x64x64 --a tf32)
    GEMM_JIT_TEMPLATES=first make_table truncating.db precompile --target sm_90a <<<"${TF32[*]}"
    GEMM_JIT_BACKEND=cuda LD_LIBRARY_PATH=$driver refuses truncating.db 'truncates f32' "${TF32[@]}"
fi

printf '%s\n' "${PLAIN[*]}" "${RELU[*]}" | make_table table.db sweep
mkdir -p mine/tables
sed -E '/^ +relu = /,/\}/ s/(kernel|reference) = "[^"]*"/\1 = "x"/g' "$root/templates/tables/activations/relu.lua" \
    >mine/tables/activations.lua
export GEMM_JIT_TEMPLATES=$PWD/mine
serves table.db frozen table "${PLAIN[@]}"
refuses table.db 'your templates' "${RELU[@]}"
serves table.db predict predicted "${RELU[@]}"
rebuild table.db mine.db
serves mine.db frozen table "${RELU[@]}"
