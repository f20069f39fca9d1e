#!/usr/bin/env bash
# Every command and flag of a release is still accepted. Usage: flags_test.sh GEMM_JIT RELEASE
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1 release=$2

# Flags are read in order, so only a command that accepts all the others complains of the last. And nothing runs.
accepts() {
    expect 2 "$gemm_jit" "$@" --no-such-flag
    has err "$1 has no option --no-such-flag"
}

has "$release/flags" '^run .*--db=VALUE'
while read -r command line; do
    read -ra flags <<<"$line"
    accepts "$command" "${flags[@]}"
    for flag in "${flags[@]}"; do # a switch that had come to take a value would have swallowed the next flag
        [[ $flag == *=* ]] || accepts "$command" "$flag"
    done
done <"$release/flags"
