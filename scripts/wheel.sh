#!/usr/bin/env bash
# Builds a wheel that carries Lua, SQLite, Jansson, libcsv and LibYAML. It serves every Python from 3.10 on, wherever
# glibc is as new as it is here. Usage: scripts/wheel.sh [FOLDER [WHEEL]]; default: dist
# Given a WHEEL that pip has built, it compiles nothing, and only adds those libraries.
set -euo pipefail
destination=$(realpath -m "${1:-dist}")
package=${2:+$(realpath "$2")}
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

install_packages "${BUILD_PACKAGES[@]}"
enter_environment wheel auditwheel==6.4.2 patchelf==0.17.2.4 wheel==0.45.1
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

say "Building the wheel"
CMAKE_BUILD_PARALLEL_LEVEL=$JOBS pip wheel --quiet --no-deps --wheel-dir "$work/bare" "${package:-.}"

# The libraries inside it ask that their notices go with them. SQLite is in the public domain.
wheel unpack --dest "$work/open" "$work"/bare/*.whl >&2
licences=$(echo "$work"/open/*/*.dist-info/licenses)
for package in liblua5.4-dev libjansson-dev libxxhash-dev libcsv-dev libyaml-dev; do
    cp "/usr/share/doc/$package/copyright" "$licences/${package%-dev}" ||
        say "The notice of ${package%-dev} is not where Debian has it: add it before you pass the wheel on"
done
cp /usr/share/common-licenses/LGPL-2.1 "$licences" || say "Add the text of the LGPL 2.1, which is libcsv's licence"
wheel pack --dest-dir "$work" "$work"/open/* >&2

auditwheel repair --wheel-dir "$destination" "$work"/*.whl
