#!/usr/bin/env bash
# Prints a library's exported functions and the public types that they use, with nothing of the machine that built it.
# Usage: describe_interface.sh LIBRARY [FOLDER OF gemm_jit.h]
exec abidw --headers-dir "${2:-$(dirname "$0")/../../include}" --drop-private-types --exported-interfaces-only \
    --drop-undefined-syms --no-elf-needed --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs \
    --short-locs --no-parameter-names --type-id-style hash "$1"
