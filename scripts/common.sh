# shellcheck shell=bash
# What the other scripts share: installing what is missing, and building. Sourcing it enters the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.." || exit

DEPS=$(realpath -m .deps) # for what no Debian package supplies
BUILD_PACKAGES=(build-essential cmake pkg-config liblua5.4-dev libsqlite3-dev libjansson-dev libxxhash-dev libcsv-dev
    libyaml-dev)
JOBS=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

say() {
    printf '\n== %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

as_root() {
    if ((EUID == 0)); then
        "$@"
    elif have sudo; then
        sudo "$@"
    else
        die "run this as root, then try again: $*"
    fi
}

is_installed() {
    # A virtual package, as pkg-config is on some releases, shows only as its program.
    [[ $(dpkg-query --show --showformat='${db:Status-Status}' "$1" 2>/dev/null) == installed ]] || have "$1"
}

install_packages() {
    if ! have apt-get; then
        say "This is not Debian or Ubuntu. Going on as if it had the equivalents of: $*"
        return
    fi
    local package missing=()
    for package in "$@"; do
        is_installed "$package" || missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    say "Installing ${missing[*]}"
    # Scripts that run side by side take turns.
    as_root flock /var/lib/apt apt-get update -qq
    as_root flock /var/lib/apt env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# configure FOLDER [CMAKE ARGUMENT]...
configure() {
    install_packages "${BUILD_PACKAGES[@]}"
    cmake -S . -B "$@" --log-level=WARNING
}

# build FOLDER [TARGET]
build() {
    say "Building ${2:-everything} in $1"
    MAKEFLAGS='--no-print-directory --quiet' cmake --build "$1" --parallel "$JOBS" --target "${2:-all}"
}

# configure_tests FOLDER [CMAKE ARGUMENT]...
configure_tests() {
    install_packages "${BUILD_PACKAGES[@]}" libcmocka-dev libboost-context-dev libopenblas0-pthread locales \
        libhwloc-dev libopenmpi-dev openmpi-bin sqlite3 procps python3 libblas-test abigail-tools xz-utils
    configure "$@" -DCMAKE_BUILD_TYPE=RelWithDebInfo -DGEMM_JIT_TESTS=ON
}

# start_compile_cache FOLDER: from here on, commands under with_compile_cache compile each CPU kernel only once.
start_compile_cache() {
    ln -s "$(command -v cc)" "$1/real-cc"
    ln -s "$PWD/scripts/cached-cc.sh" "$1/cc"
    export GEMM_JIT_TEST_CC_CACHE=$1
}

# with_compile_cache COMMAND...
with_compile_cache() {
    PATH=${GEMM_JIT_TEST_CC_CACHE:+$GEMM_JIT_TEST_CC_CACHE:}$PATH "$@"
}

# run_tests FOLDER [CTEST ARGUMENT]...
run_tests() {
    with_compile_cache ctest --test-dir "$1" --parallel "$JOBS" --output-on-failure --no-tests=error "${@:2}"
}

# info_line FOLDER NAME: what `gemm-jit info` says about NAME.
info_line() {
    "$1/gemm-jit" info --db :memory: | sed -n "s/^$2  *//p"
}

has_nvrtc() {
    [[ $(info_line "$1" nvrtc) == NVRTC* ]]
}

# A driver loads only what a compiler of its own major version, or an earlier one, has made.
nvrtc_package() {
    if have nvidia-smi && [[ $(nvidia-smi) == *"CUDA Version: 12."* ]]; then
        echo "nvidia-cuda-nvrtc-cu12==12.9.86"
    else
        echo "nvidia-cuda-nvrtc==13.0.88"
    fi
}

# install_wheel FOLDER PACKAGE
install_wheel() {
    python3 -m pip --version &>/dev/null || install_packages python3-pip ca-certificates
    say "Installing $2 into $DEPS/$1"
    python3 -m pip install --quiet --no-deps --upgrade --target "$DEPS/$1" "$2"
}

# enter_environment NAME PIP_ARGUMENT...: activates a virtual environment of that name, with those packages.
enter_environment() {
    local environment=$DEPS/$1
    shift
    provide_python_kit
    mkdir -p "$environment"
    [[ -x $environment/bin/pip ]] || flock "$environment" python3 -m venv "$environment"
    PATH=$environment/bin:$PATH
    export PIP_DISABLE_PIP_VERSION_CHECK=1
    say "Bringing $environment up to date"
    flock "$environment" "$environment/bin/pip" install --quiet "$@"
}

# What it takes to make virtual environments and to compile the binding.
provide_python_kit() {
    python3 -c 'import ensurepip, sysconfig; open(sysconfig.get_path("include") + "/Python.h")' &>/dev/null ||
        install_packages python3-dev python3-venv ca-certificates
}

enter_python_tools() {
    enter_environment "python${GEMM_JIT_TEST_TORCH:+-$GEMM_JIT_TEST_TORCH}" --no-compile --requirement \
        <(sed "${GEMM_JIT_TEST_TORCH:+s/^torch==.*/torch==$GEMM_JIT_TEST_TORCH/}" tests/python/requirements.txt)
}

downloaded_nvrtc() {
    [[ -d $DEPS/nvrtc ]] && find "$DEPS/nvrtc" -name 'libnvrtc.so.*' | grep -m 1 .
}

# provide_nvrtc FOLDER: unless the command built there finds NVRTC, fetches NVIDIA's wheel and sets GEMM_JIT_NVRTC.
provide_nvrtc() {
    has_nvrtc "$1" && return
    downloaded_nvrtc >/dev/null || install_wheel nvrtc "$(nvrtc_package)" || return
    GEMM_JIT_NVRTC=$(downloaded_nvrtc) || return
    export GEMM_JIT_NVRTC
    has_nvrtc "$1"
}

# provide_older_nvrtcs: fetches two of CUDA 12, and sets GEMM_JIT_TEST_NVRTC_12_0 and GEMM_JIT_TEST_NVRTC_12_8.
provide_older_nvrtcs() {
    local version library name
    for version in 12.0.140 12.8.93; do
        library=$DEPS/nvrtc-$version/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 name=${version%.*}
        [[ -f $library ]] || install_wheel "nvrtc-$version" "nvidia-cuda-nvrtc-cu12==$version" || return
        export "GEMM_JIT_TEST_NVRTC_${name/./_}=$library"
    done
}

# provide_nvdisasm: unless it is on the path, fetches NVIDIA's wheel and sets GEMM_JIT_TEST_NVDISASM.
provide_nvdisasm() {
    have nvdisasm && return
    export GEMM_JIT_TEST_NVDISASM=$DEPS/nvdisasm/nvidia/cu13/bin/nvdisasm
    [[ -x $GEMM_JIT_TEST_NVDISASM ]] || install_wheel nvdisasm nvidia-cuda-nvdisasm==13.2.51
}

# provide_ml_dtypes: unless Python has it, fetches the package that defines the FP8 types, and sets PYTHONPATH.
provide_ml_dtypes() {
    export PYTHONPATH=$DEPS/ml_dtypes:$DEPS/numpy${PYTHONPATH:+:$PYTHONPATH}
    python3 -c 'import ml_dtypes' &>/dev/null && return
    install_wheel numpy 'numpy>=1.26' && install_wheel ml_dtypes ml_dtypes==0.5.3
}

# provide_clang_for_gfx950: what tests/codegen/clang_hiprtc.c runs, and a disassembler for its output.
provide_clang_for_gfx950() {
    install_packages clang-22 lld-22 llvm-22 rocm-device-libs && have clang-22
}

# provide_hiprtc: with a conda client, installs hiprtc and a disassembler for its output, and names them for the tests.
provide_hiprtc() {
    local client prefix=$DEPS/hiprtc
    if [[ ! -x $prefix/bin/llvm-objdump ]]; then
        client=$(command -v micromamba || command -v mamba || command -v conda) || return
        say "Installing hiprtc into $prefix"
        "$client" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
            hip-runtime-amd=6.3.3 llvm-tools=19 || return
    fi
    export GEMM_JIT_HIPRTC=$prefix/lib/libhiprtc.so.6 GEMM_JIT_TEST_OBJDUMP=$prefix/bin/llvm-objdump
}
