#!/usr/bin/env bash
# scripts/test-gpu.sh, over the stand-in for the HIP runtime, with a real GPU test and some that misbehave.
# Usage: gpu_report_test.sh GEMM_JIT STAND_IN CXX GPU_VARIANTS_TEST
root=$(realpath "$(dirname "$0")/../..")
# shellcheck source=tests/support/expect.sh
source "$root/tests/support/expect.sh"
script=$root/scripts/test-gpu.sh
mkdir -p built/tests bin "home of carol"
cp "$4" built/tests
printf 'class,m,n,k\nfirst,1,16,64\nsecond,2,16,64\n' >suite.csv

# add_program PATH COMMANDS
add_program() {
    printf '#!/usr/bin/env bash\n%s\n' "$2" >"$1"
    chmod +x "$1"
}

# Timing a simulated kernel takes minutes, so the suite runs on the CPU.
add_program built/gemm-jit "[[ \$1 != bench ]] || export GEMM_JIT_BACKEND=cpu; exec '$1' \"\$@\""

expect 1 "$script" built/tests
has err 'there is no NVIDIA or AMD GPU'
[[ ! -e gpu-report.txt ]] || fail "there is a report with no GPU"
expect 1 "$script" --time-limit soon built/tests
has err "time-limit is 'soon'"
expect 1 "$script" --output absent/report built/tests
has err 'cannot write'

# Simulated kernels are C++.
add_program bin/cc "[[ \$* == *-std=c++* ]] && exec '$3' \"\$@\"; exec '$(command -v cc)' \"\$@\""
export PATH=$PWD/bin:$PATH LD_LIBRARY_PATH=${2%/*} GEMM_JIT_HIPRTC=$2 GEMM_JIT_BACKEND=hip
export GEMM_JIT_TEST_TEMPLATES=$root/tests/sim/templates GEMM_JIT_TEST_ONLY='#202 '
export HOME="$PWD/home of carol" USER=carol HOSTNAME=tower.example.org GEMM_JIT_DB=$PWD/own.db
unset XDG_CACHE_HOME

add_program built/tests/gpu_a_hang_test 'echo "about to hang"; sleep 1000'
add_program built/tests/gpu_a_skip_test 'exit 77'
add_program built/tests/gpu_a_fault_test "
echo '$root/tests/gpu/rig.c:12: 3 is not 4, at 5 TFLOP/s'
echo \"cannot read '\$HOME/secret/notes.txt' or \$HOME or (/srv/secret/kernel.so)\"
echo 'carol@tower and tower.example.org have GPU-5e1f03aa-1111-2222-3333-444455556666 at 0000:3b:00.0'
kill -SEGV \$\$"
expect 1 "$script" --only '^gpu/a_' --time-limit 2 built/tests
has out '^3 steps will take about [0-9]+ minutes'
has out '^\[3/3\] gpu/a_skip: skipped'
has err 'failed: gpu/a_fault gpu/a_hang$'
has gpu-report.txt '3 of 3 steps have run'
has gpu-report.txt '^gpu/a_fault .* FAILED: exit status 139'
has gpu-report.txt '^gpu/a_hang .* FAILED: stopped at the time limit'
has gpu-report.txt '^about to hang'
has gpu-report.txt '^tests/gpu/rig.c:12: 3 is not 4, at 5 TFLOP/s$'
has gpu-report.txt 'notes\.txt.*\(kernel\.so\)'
lacks gpu-report.txt "carol|home of|tower|example|secret|5e1f03aa|3b:00|$root|$sandbox"

expect 0 "$script" --only 'variants|suite/second' --suite suite.csv --budget 0.01 --output report built/tests
for line in '^version +[0-9]' '^hip:0 +Simulated GPU, gfx942' '^hip_driver +HIP' '^hip_rival ' '^hiprtc +hiprtc 6' \
    '^gpu/variants .* passed' '^Simulated GPU: 1 cases passed, 0 failed' '^second .* 2x16x64 bf16 nt +[0-9.]+ '; do
    has report "$line"
done
lacks report "^first|$root|$sandbox"
is "$(find . -name '*.db*')" ''

# The CPU plays a GPU that has an unproven main loop. Its one problem stands for those of the step `variants`.
cp -r "$root/tests/fixtures/unproven" unproven
sed -i 's/"hang", //' unproven/loops/novel.lua
printf 'class,m,n,k,a\nonly,16,32,64,f32\n' >suite.csv
add_program built/gemm-jit "export GEMM_JIT_BACKEND=cpu
case \$1 in
info) '$1' \"\$@\" | sed -e '/^hip/d' -e 's/^cpu/hip/' -e 's/^default.*/default hip,/' ;;
variants) [[ \$2 != 128x256x64 ]] || exec '$1' variants 16x32x64 --a f32 ;;
compile) exec '$1' compile 16x32x64 --a f32 ;;
run) exec '$1' run 16x32x64 --a f32 \"\${@: -2}\" ;;
*) exec '$1' \"\$@\" ;;
esac"
GEMM_JIT_TEST_TEMPLATES=$PWD/unproven expect 1 "$script" --only '^(novel|suite)/' --suite suite.csv --budget 0.05 built/tests
has err 'failed: novel/variants novel/sweep$'
has gpu-report.txt '^novel: 1 right, 1 wrong, 0 hung, 1 failed'
has gpu-report.txt '^novel: won 1 problems; 2 candidates crashed, hung or were wrong'
has gpu-report.txt '^suite/only .* passed'
has gpu-report.txt '^only .*novel,habit=behave'
