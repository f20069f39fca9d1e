#!/usr/bin/env bash
# Checks formatting and runs the linters, installing those that are missing.
# Usage: scripts/lint.sh [CHECK]...       of: clang-format clang-tidy stylua luacheck luals shellcheck; default: all
#        scripts/lint.sh --fix [PATH]...  formats the C, C++ and Lua files there; default: everywhere
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

LUA_TOOLS=(stylua=2.5.2 lua-language-server=3.17.1)
PATH=$DEPS/lint/bin:$PATH
folder=${BUILD_DIR:-build}
paths=(.)

# sources EXTENSIONS: the files below `paths` that git does not ignore.
sources() {
    local file
    git ls-files --cached --others --exclude-standard -- "${paths[@]}" | while read -r file; do
        if [[ -f $file && $file =~ \.($1)$ ]]; then
            echo "$file"
        fi
    done
}

# Templates are not C until they are rendered.
c_sources() {
    sources "$1" | sed -e '/^templates\//d' -e '/^tests\/fixtures\//d'
}

# Debian packages neither of them.
provide_lua_tools() {
    have stylua && have lua-language-server && return
    have micromamba || die "install StyLua and lua-language-server, or micromamba, with which this script can"
    say "Installing ${LUA_TOOLS[*]} into $DEPS/lint"
    micromamba create --yes --quiet --prefix "$DEPS/lint" --channel conda-forge "${LUA_TOOLS[@]}"
}

check_clang_format() {
    install_packages clang-format
    c_sources 'c|h|cpp' | xargs clang-format --dry-run --Werror
}

check_clang_tidy() {
    install_packages clang-tidy
    configure_tests "$folder" || return
    c_sources c | xargs -P "$JOBS" -n 4 clang-tidy -p "$folder" --quiet 2>&1 | sed '/ warnings\? generated\.$/d'
}

check_stylua() {
    provide_lua_tools
    sources lua | xargs stylua --check
}

check_luacheck() {
    install_packages lua-check
    sources lua | xargs luacheck --quiet --no-color
}

check_luals() {
    provide_lua_tools
    lua-language-server --check templates --configpath "$PWD/.luarc.json" --checklevel Warning \
        --logpath "$folder/luals" --metapath "$folder/luals/meta" | tr '\r' '\n' | sed '/^[ >=]*\([0-9]*\/[0-9]*.*\)\?$/d'
}

check_shellcheck() {
    install_packages shellcheck
    sources sh | xargs shellcheck --external-sources .ci/run
}

install_packages git
if [[ ${1:-} == --fix ]]; then
    shift
    paths=("${@:-.}")
    install_packages clang-format
    provide_lua_tools
    c_sources 'c|h|cpp' | xargs --no-run-if-empty clang-format -i
    sources lua | xargs --no-run-if-empty stylua
    exit
fi

checks=("$@")
if (($# == 0)); then
    checks=(clang-format stylua luacheck luals shellcheck clang-tidy)
fi
failed=()
for check in "${checks[@]}"; do
    declare -F "check_${check//-/_}" >/dev/null || die "there is no check '$check'; the top of this script lists them"
    say "$check"
    "check_${check//-/_}" || failed+=("$check")
done
((${#failed[@]} == 0)) || die "failed: ${failed[*]}"
