#!/usr/bin/env bash
# Stands in for cc, and compiles each of the cpu back end's kernels only once. It is run through a link, whose folder
# holds the cache and `real-cc`: see start_compile_cache in common.sh.
set -euo pipefail
cache=${0%/*}
[[ "${*:1:3}" == '-shared -fPIC -o' && ${5:-} == */kernel.c ]] || exec "$cache/real-cc" "$@"

object=$4
hash=$(sha256sum - "$5" <<<"${*:6}" | cut -c 1-32 | tr -d '\n')
[[ ! -f $cache/$hash ]] || exec cp "$cache/$hash" "$object"
"$cache/real-cc" "$@"
cp "$object" "$cache/$hash.$$"
mv "$cache/$hash.$$" "$cache/$hash"
