#!/usr/bin/env bash
# -o leaves the old file or the whole new one. Usage: output_test.sh GEMM_JIT
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1
export GEMM_JIT_DB=$PWD/tuned.db

printf '%sx16x16\n' 1 2 4 8 16 >workload
expect 0 "$gemm_jit" precompile workload
mkdir files
echo old >old

# With room for 1 KiB in a file, but a pipe for the messages.
cramped() {
    (ulimit -f 1 && "$@" 2>&1) | cat >&2
}

for command in 'export --format '{csv,json,c,db} report 'compile 8x8x8'; do
    read -ra words <<<"$command"
    rm -f files/*
    expect 0 "$gemm_jit" "${words[@]}" -o -
    mv out wanted
    install -m 640 old files/v1
    ln -s v1 files/relative
    ln -s "$PWD/files/relative" files/absolute
    ln -s v2 files/dangling
    for name in v1 relative absolute; do
        cat old >files/v1
        if [[ $command != compile* && $command != *csv ]]; then # the compiler is held to the limit too
            expect 1 cramped env GEMM_JIT_CC=none "$gemm_jit" "${words[@]}" -o files/$name
            has err "cannot write files/$name: File too large"
            cmp old files/v1 || fail "$command has damaged the file through $name"
        fi
        exec 3<files/v1
        expect 0 "$gemm_jit" "${words[@]}" -o files/$name
        cmp old - <&3 || fail "$command has changed a file that a program has open"
        is "$(stat -c '%a %s' files/v1)" "640 $(stat -c %s wanted)"
        [[ -L files/relative && -L files/absolute ]] || fail "$command has replaced a link"
    done
    (umask 027 && expect 0 "$gemm_jit" "${words[@]}" -o files/dangling)
    is "$(stat -c '%a %s' files/v2)" "640 $(stat -c %s wanted)"
    is "$(find files -mindepth 1 -printf '%f\n' | sort | xargs)" 'absolute dangling relative v1 v2'

    ln -sf tuned.db alias.db
    cp tuned.db before.db
    expect 2 "$gemm_jit" "${words[@]}" -o alias.db
    has err 'the database itself'
    cmp before.db tuned.db || fail "$command has overwritten the database"
done

# Pipes, devices and what the shell has open are written as they are.
expect 0 "$gemm_jit" export -o wanted
is "$("$gemm_jit" export -o /dev/stdout)" "$(<wanted)"
{ cat old && "$gemm_jit" export -o /dev/stdout && cat old; } >joined
cat old wanted old | cmp - joined || fail "the shell's file is not written in order"
expect 1 "$gemm_jit" export -o /dev/full
has err 'No space left'
ln -s loop loop
expect 1 "$gemm_jit" export -o loop

# keeps STATUS PATTERN ARGUMENT...
keeps() {
    cp old ship.db
    expect "$1" "$gemm_jit" "${@:3}" -o ship.db
    has err "$2"
    cmp old ship.db || fail "${*:3} has replaced the file"
}

expect 0 "$gemm_jit" info --db empty.db
for command in export report; do
    keeps 2 "there is no target 'sm_9O'" $command --target sm_9O
    keeps 1 'has no winners for sm_80' $command --target sm_80
    keeps 1 'empty.db has no winners' $command --db empty.db
    keeps 2 'cannot read the database' $command --db absent.db
    keeps 2 '--db needs a value' $command --db ''
done
keeps 2 '--json means --format json, but -o ship.db' export --json
keeps 2 'a name in C' export --format c --name 'x(){}'
keeps 2 "'sm_9O'" compile 8x8x8 --target sm_9O
