#!/usr/bin/env bash
# Runs and checks some variants of one main loop, each in a process of its own and under a time limit.
# Usage: scripts/try-loop.sh GEMM_JIT LOOP SECONDS <PROBLEMS, one a line as `gemm-jit run` takes them
set -euo pipefail
gemm_jit=$1 loop=$2 time_limit=$3

MOST_VARIANTS=4 # of a problem
MOST_HANGS=8
declare -A seen=() counts=([right]=0 [wrong]=0 [hung]=0 [failed]=0 [unserved]=0)

# Sets `chosen`: the best predicted, and the next that have a value of a parameter which none before has had.
choose_variants() {
    local variant word is_new
    chosen=()
    while ((${#chosen[@]} < MOST_VARIANTS)) && read -r variant; do
        is_new=$((${#chosen[@]} == 0))
        for word in ${variant//,/ }; do
            [[ -n ${seen[$word]:-} ]] || is_new=1
            seen[$word]=1
        done
        ((is_new == 0)) || chosen+=("$variant")
    done < <(grep "^$loop," <<<"$1")
}

# note OUTCOME TEXT
note() {
    counts[$1]=$((counts[$1] + 1))
    printf '%-8s %s\n' "$1" "$2"
}

# try_variant VARIANT PROBLEM...
try_variant() {
    local output status=0 what="${*:2}: $1"
    output=$(timeout --kill-after 10 "$time_limit" "$gemm_jit" run "${@:2}" --variant "$1" 2>&1 </dev/null) || status=$?
    if ((status == 0)); then
        note right "$what"
    elif ((status == 124 || status == 137)); then
        note hung "$what"
    elif [[ $output =~ 'wrong result'|'is wrong' ]]; then
        note wrong "$what: ${output##*: }"
    else
        note failed "$what: exit status $status; $(grep -v 'may hang or crash' <<<"$output" | tail -n 1)"
    fi
}

while ((counts[hung] < MOST_HANGS)) && read -r line; do
    mapfile -t problem < <(xargs -n 1 printf '%s\n' <<<"$line")
    if ! ranking=$("$gemm_jit" variants "${problem[@]}" 2>&1); then
        note failed "$line: $ranking"
        continue
    fi
    choose_variants "$ranking"
    ((${#chosen[@]} > 0)) || note unserved "$line"
    for variant in "${chosen[@]}"; do
        try_variant "$variant" "${problem[@]}"
    done
done

((counts[hung] < MOST_HANGS)) || echo "The other problems are left out, after so many hangs."
echo "$loop: ${counts[right]} right, ${counts[wrong]} wrong, ${counts[hung]} hung, ${counts[failed]} failed," \
    "${counts[unserved]} problems not served"
((counts[right] > 0 && counts[wrong] + counts[hung] + counts[failed] == 0))
