#!/usr/bin/env bash
# Installs the Python package into new environments, from a git URL and from a wheel, and uses it as the README says.
# One compilation serves both. Usage: pip_test.sh FOLDER, where the wheel is left
root=$(realpath "$(dirname "$0")/../..")
wheels=$(realpath "$1")
# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"
unset PYTHONPATH GEMM_JIT_NVRTC
export GEMM_JIT_BUDGET=0.2 PIP_DISABLE_PIP_VERSION_CHECK=1

# The README's first Python, which needs only NumPy.
awk '/^```python$/ && !seen++ {on = 1; next} /^```$/ {on = 0} on' "$root/README.md" >example.py

# installs_and_runs ENVIRONMENT REQUIREMENT
installs_and_runs() {
    expect 0 "$1/bin/pip" install "$2" numpy
    expect 0 "$1/bin/python" example.py
    has out '^\(16, 2560\) 8192.0$'
    expect 0 "$1/bin/gemm-jit" run 8x8x8 --backend cpu
    has out '^variant +cpu,'
    expect 2 "$1/bin/gemm-jit" no-such-command
    expect 0 "$1/bin/gemm-jit" exec printenv LD_PRELOAD
    has out "/$1/.*/libgemm_jit_cublas.so$"
}

# A repository of the files as they stand, committed or not.
mkdir source
git -C "$root" ls-files -z --cached --others --exclude-standard |
    tar --create --directory "$root" --null --files-from - --ignore-failed-read | tar --extract --directory source
git -C source init --quiet
git -C source add --all
git -C source -c user.name=test -c user.email=test@localhost commit --quiet --message test

# These are the two steps of `pip install URL`.
expect 0 python3 -m venv from-git
expect 0 from-git/bin/pip wheel --no-deps --wheel-dir bare "git+file://$PWD/source"
installs_and_runs from-git bare/*.whl

expect 0 "$root/scripts/wheel.sh" "$wheels" bare/*.whl
expect 0 python3 -m venv from-wheel
installs_and_runs from-wheel "$(echo "$wheels"/*.whl)[cu13]"
expect 0 from-wheel/bin/python -c 'import gemm_jit, os; print(os.environ["GEMM_JIT_NVRTC_PATH"])'
has out 'from-wheel/.*/nvidia/cu13/lib$'
CUDA_HOME=/nowhere expect 0 from-wheel/bin/gemm-jit compile 64x64x64 --target sm_90a

# The wheel takes nothing from the system but the C library.
for binary in from-wheel/lib/*/site-packages/gemm_jit/{_native.abi3.so,gemm-jit,libgemm_jit.so.0}; do
    expect 0 ldd "$binary"
    has out 'liblua.* => .*/from-wheel/'
    has out 'libsqlite3.* => .*/from-wheel/'
    has out 'libjansson.* => .*/from-wheel/'
    lacks out 'torch|python3[.0-9]*\.so|mpi|not found'
done
expect 0 ldd from-wheel/lib/*/site-packages/gemm_jit/gemm-jit
has out 'libcsv.* => .*/from-wheel/'
expect 0 ls from-wheel/lib/*/site-packages/gemm_jit-*.dist-info/licenses/{liblua5.4,libjansson,libxxhash,libcsv,libyaml,LGPL-2.1}
