#!/usr/bin/env bash
# Makes, or makes again, tests/compat/releases/VERSION/ for the version in include/gemm_jit.h. Once that version has
# its tag, vVERSION, the files are final. Usage: scripts/freeze-release.sh
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

folder=${BUILD_DIR:-build}
releases=tests/compat/releases
version=$(sed -n 's/^#define GEMM_JIT_VERSION "\(.*\)"$/\1/p' include/gemm_jit.h)
release=$releases/$version
latest=$(basename --multiple "$releases"/* | sort --version-sort | tail -n 1)

[[ -z $(git tag --list "v$version") ]] || die "$version has been released: raise GEMM_JIT_VERSION first"
printf '%s\n' "$latest" "$version" | sort --version-sort --check=quiet || die "$version is older than $latest"
[[ $(uname -m) == x86_64 ]] || die "the stored binaries are for x86-64, so this needs such a machine"
[[ -f $release/program.c && -x $release/script.sh ]] || die "first write $release/program.c and script.sh"

cp include/gemm_jit.h "$release"

configure_tests "$folder"
build "$folder" gemm-jit
build "$folder" gemm_jit
say "Writing $release"
tests/compat/describe_interface.sh "$folder/libgemm_jit.so" >"$release/interface.xml"
tests/compat/list_flags.sh "$folder/gemm-jit" >"$release/flags"
tests/compat/make_data.sh "$folder/gemm-jit" "$release"

wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
scripts/wheel.sh "$wheels"
enter_python_tools
pip install --quiet --no-deps --target "$wheels/installed" "$wheels"/*.whl
PYTHONPATH=$wheels/installed python tests/compat/python_interface.py >"$wheels/python.json"
cp "$wheels/python.json" "$release"

functions=$(nm --dynamic --defined-only --just-symbols "$folder/libgemm_jit.so")
variables=$(git grep -Eho '"GEMM_JIT_[A-Z_]+"' -- '*.c' ':!tests' ':!python' | tr -d '"' | sort -u)
unused=()
for name in $functions $variables; do
    grep -qw "$name" "$releases"/*/{program.c,script.sh} || unused+=("$name")
done
((${#unused[@]} == 0)) || die "$release/program.c or script.sh must also use: ${unused[*]}"
