#!/usr/bin/env bash
# Installs the Python package as users would, and runs its tests. The first run downloads PyTorch, which takes 3 GB,
# and two small models. Usage: scripts/test-python.sh [PYTEST ARGUMENT]...
# GEMM_JIT_TEST_TORCH names another release of PyTorch than the oldest that is supported.
set -euo pipefail
# shellcheck source=scripts/common.sh
source "$(dirname "$0")/common.sh"

wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
install_packages "${BUILD_PACKAGES[@]}" git
provide_python_kit

say "Installing from a git URL, and as a wheel, outside the checkout"
CMAKE_BUILD_PARALLEL_LEVEL=$JOBS tests/package/pip_test.sh "$wheels"

enter_python_tools
pip install --quiet --no-deps --force-reinstall "$wheels"/*.whl
say "Testing"
# Bytecode is kept, or each process that a test or torch.compile starts would compile PyTorch's sources again.
PYTHONDONTWRITEBYTECODE='' with_compile_cache pytest -p no:cacheprovider --quiet "$@"
