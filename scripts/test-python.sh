#!/usr/bin/env bash
# Installs the Python package as users would, and runs its tests. The first run downloads PyTorch, which takes 3 GB,
# and two small models. Usage: scripts/test-python.sh [PYTEST ARGUMENT]...
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
scripts/wheel.sh "$wheels"

say "Installing the wheel, and from a git URL, outside the checkout"
tests/package/pip_test.sh "$wheels"/*.whl

enter_python_tools
pip install --quiet --no-deps --force-reinstall "$wheels"/*.whl
say "Testing"
PYTHONDONTWRITEBYTECODE=1 pytest -p no:cacheprovider --quiet "$@"
