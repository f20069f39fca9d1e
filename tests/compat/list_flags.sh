#!/usr/bin/env bash
# Prints a line for each command, with every flag that it takes, and then one for each field of a problem, with every
# word that it takes. Usage: list_flags.sh GEMM_JIT
set -euo pipefail
gemm_jit=$1

# values_of FLAG: those that its refusal lists, or else a program or a number.
values_of() {
    local words otherwise=2
    [[ $1 != --epilogue ]] || otherwise=d=acc
    words=$("$gemm_jit" variants "$1=?" 2>&1 | sed -En 's/.*(one of|the types are) //p') || true
    echo "${words:-$otherwise}"
}

for command in $("$gemm_jit" --help | sed -En 's/^  ([a-z-]+) .*/\1/p'); do
    help=$("$gemm_jit" "$command" --help)
    options=$(sed -En '/^Options:/,/^$/ {s/^  (-[a-z-]+) [A-Z].*/\1=VALUE/p; s/^  (-[a-z-]+) .*/\1/p}' <<<"$help")
    [[ $help != *--layout* ]] || options+=" --layout=nn" # stands for all of a problem's fields
    xargs echo "$command" <<<"$options"
done

# The fields of a problem, as the manual has them.
sed -n '/^## Problems/,/^## Variants/ s/^| \(`--[^|]*\)|.*/\1/p' "$(dirname "$0")/../../docs/command-line.md" |
    grep -Eo -- '--[a-z-]+' | while read -r flag; do
    values_of "$flag" | sed -E "s/[^ ]+/$flag=&/g; s/^/run /"
done
