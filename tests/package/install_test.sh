#!/usr/bin/env bash
# Installs to a temporary prefix and uses what is there as other projects would. Usage: install_test.sh BUILD_FOLDER
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"

expect 0 cmake --install "$1" --prefix "$PWD/prefix"
library=$(find "$PWD/prefix" -name libgemm_jit.so)
libraries=$(dirname "$library")
export PKG_CONFIG_PATH=$libraries/pkgconfig

runs_the_example() {
    LD_LIBRARY_PATH=$libraries expect 0 "$1"
    has out '^1.5 10 2$'
    has out '^5.5 26 0$'
}

expect 0 cmake -S "$root/examples" -B example -DCMAKE_PREFIX_PATH="$PWD/prefix"
expect 0 cmake --build example
runs_the_example example/linear
LD_LIBRARY_PATH=$libraries expect 0 example/only_if_faster
has out '^4032, with [1-9][0-9]* of 2000 calls declined$'

read -ra flags < <(pkg-config --cflags --libs gemm_jit)
strict=(-Wall -Wextra -Werror -pedantic-errors)
expect 0 cc -std=c11 "${strict[@]}" "$root/examples/linear.c" "${flags[@]}" -o linear
runs_the_example ./linear

expect 0 c++ -std=c++17 "${strict[@]}" "$root/tests/package/header.cpp" "${flags[@]}" -o header
LD_LIBRARY_PATH=$libraries expect 0 ./header

expect 0 prefix/bin/gemm-jit --version
has out "$(pkg-config --modversion gemm_jit)"

expect 0 prefix/bin/gemm-jit exec printenv LD_PRELOAD
is "$(<out)" "$libraries/libgemm_jit_cublas.so"

# The library exports the header's functions and nothing else.
grep -oP '^(?!static)[a-z][^(]*\b\Kgemm_jit\w*(?=\()' prefix/include/gemm_jit.h | sort >declared
nm --dynamic --defined-only "$library" | awk '{print $3}' | sort >exported
expect 0 diff declared exported

# One build runs anywhere, and no vendor's library does its work.
expect 0 readelf --dynamic "$library"
has out 'NEEDED.*libsqlite3'
lacks out 'NEEDED.*(cuda|nvrtc|blas)'
