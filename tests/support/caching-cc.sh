#!/bin/sh
# cc, as the cpu back end calls it, with a memory: the tests ask for the same kernels again and again.
# Usage: GEMM_JIT_TEST_CC_CACHE=FOLDER caching-cc.sh -shared -fPIC -o OBJECT SOURCE [FLAG]...
set -eu
object=$4 source=$5
shift 5
key=$({ stat -L -c '%s %Y' "$(command -v cc)"; echo "$@"; cat "$source"; } | sha256sum)
kept=$GEMM_JIT_TEST_CC_CACHE/${key%% *}.so
[ ! -f "$kept" ] || exec cp "$kept" "$object"

cc -shared -fPIC -o "$object" "$source" "$@"
mkdir -p "$GEMM_JIT_TEST_CC_CACHE"
cp "$object" "$kept.$$"
mv "$kept.$$" "$kept"
