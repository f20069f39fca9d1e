#!/usr/bin/env bash
# A release's database and exports open whole. Usage: data_test.sh GEMM_JIT RELEASE LIBRARY [COMPILER FLAG]...
tests=$(realpath "$(dirname "$0")/..")
# shellcheck source=tests/support/expect.sh
source "$tests/support/expect.sh"
gemm_jit=$1 release=$2 library=$3
for file in database.db table.db table.h; do
    xz --decompress --stdout "$release/$file.xz" >$file
done

# Variants are checked against the templates even so, and whatever runs must have come from the files.
export GEMM_JIT_CC=none GEMM_JIT_NVRTC=none GEMM_JIT_HIPRTC=none

# has_winners DATABASE: every column of the release's winners is as it was, though a variant may have gained parameters.
has_winners() {
    expect 0 "$gemm_jit" export --db "$1" --format json
    mv out found.json
    expect 0 "$tests/compat/same_winners.py" "$release/winners.json" found.json
}

# Opening the database may migrate it, and must keep every value.
cp database.db opened.db
has_winners opened.db
for table in $(sql database.db .tables); do
    columns=$(sql database.db "SELECT group_concat(name) FROM pragma_table_info('$table')")
    lost="SELECT * FROM old.$table EXCEPT SELECT $columns FROM main.$table"
    is "$(sql opened.db "ATTACH 'database.db' AS old; SELECT count(*) || ' lost of $table' FROM ($lost)")" \
        "0 lost of $table"
done
expect 0 "$gemm_jit" shapes --misses --json --db opened.db
is "$(grep -E '"(problem|count)"' out)" "$(grep -E '"(problem|count)"' "$release/misses.json")"
expect 0 "$gemm_jit" report --db opened.db
has out OpenBLAS # from the comparisons

for file in "$release/winners.csv" "$release/winners.json" database.db; do
    expect 0 "$gemm_jit" import "$file" --db "from-${file##*/}"
    has_winners "from-${file##*/}"
done
expect 0 "$gemm_jit" import table.db --db from-table.db
has out "^added +$(sql table.db 'SELECT count(*) FROM winners')$"

if [[ $(uname -m) != x86_64 ]]; then
    echo "The table's binaries are for x86-64, and were not run"
    exit
fi
export GEMM_JIT_MODE=frozen GEMM_JIT_DB=:memory:

# uses_table SOURCE: builds table_user.c with that definition of register_tables(), and runs it.
uses_table() {
    local product='0 32 64 96 128 160 192 224 0 64 128 192 256 320 384 448'
    expect 0 cc -I . -I "$tests/../include" "${flags[@]}" "$tests/compat/table_user.c" -x c - -x none "$library" \
        -Wl,-rpath,"${library%/*}" -o user <<<"$1"
    expect 0 ./user
    is "$(<out)" "$product"$'\n'"$product"
}

flags=("${@:4}")
uses_table $'#include "table.h"\ngemm_jit_status register_tables(void) { return gemm_jit_tuned_register(); }'
GEMM_JIT_TABLES=table.db uses_table $'#include <gemm_jit.h>\ngemm_jit_status register_tables(void) { return 0; }'
