#!/usr/bin/env bash
# Help, and the exit status and message of each kind of failure. Usage: usage_test.sh GEMM_JIT
manual=$(realpath "$(dirname "$0")/../../docs/command-line.md")
# shellcheck source=tests/support/expect.sh
source "$(dirname "$0")/../support/expect.sh"
gemm_jit=$1

# refuses STATUS PATTERN ARGUMENT...
refuses() {
    expect "$1" "$gemm_jit" "${@:3}"
    has err "$2"
    is_empty out
}

expect 0 "$gemm_jit" --version
has out '^gemm-jit [0-9]+\.[0-9]+\.[0-9]+$'
for command in info run variants emit compile bench shapes sweep precompile report export import check list pin unpin \
    forget prune topology scaling exec; do
    expect 0 "$gemm_jit" --help
    has out "^ +$command "
    expect 0 "$gemm_jit" "$command" --help
    has out "^Usage: gemm-jit $command"
    refuses 2 --colour "$command" --colour red
done

refuses 2 Usage
refuses 2 "no command 'multiply'" multiply
refuses 2 'needs a problem' run
refuses 2 "'8x8' is not a shape" run 8x8
refuses 2 "a is 'f17'" run 8x8x8 --a f17
refuses 2 '--a needs a value' run 8x8x8 --a
refuses 2 'b=f16' run 8x8x8 --a f32 --b f16
refuses 2 "'swish'" run 8x8x8 --activation swish
refuses 2 "'soon'" run 8x8x8 --budget soon
refuses 2 "'eager'" run 8x8x8 --mode eager
refuses 2 "'tpu'" run 8x8x8 --backend tpu
refuses 2 "'hoper'" run 8x8x8 --variant hoper
refuses 2 "'sm_1'" emit 8x8x8 --target sm_1

refuses 2 absent.csv bench absent.csv
printf 'class,name,m,n,k\nsmall,one,8,8,8\nsmall,two,8,eight,8\n' >bad.csv
refuses 2 "bad.csv.*3.*'eight'" bench bad.csv
printf 'class,name,m,n,k\nsmall,one,8,8,8\n' >good.csv
refuses 2 "'huge'" bench good.csv --class huge

refuses 2 "needs a workload" sweep
refuses 2 "needs a table" check good.csv
refuses 2 "'tomorrow'" sweep good.csv --deadline tomorrow
refuses 2 "'5/4'" sweep good.csv --shard 5/4
refuses 2 "'0'" shapes good.csv --tp 0
refuses 2 "'xml'" export --format xml
refuses 2 "'lots'" prune --max-size lots
refuses 2 "bad.csv, line 3" sweep good.csv bad.csv
refuses 2 "'sm_1'" precompile good.csv --target sm_1

# The help and the manual have the same fields of a problem.
expect 0 "$gemm_jit" run --help
in_help=$(sed -En '/^A problem/,$ s/^  (--[a-z-]+) .*/\1/p' out | sort)
has out '^  --k-padding N '
is "$in_help" "$(sed -n '/^## Problems/,/^## Variants/ s/^| \(`--[^|]*\)|.*/\1/p' "$manual" | grep -Eo -- '--[a-z-]+' | sort)"

# A flag is used, or refused.
refuses 2 '--target is given twice' export --target sm_80 --target sm_90a
refuses 2 '--a is given twice' emit 8x8x8 --a f16 --a f32
refuses 2 '--db needs a value' list --db --json
refuses 2 '--bias-per row has no effect' emit 8x8x8 --bias-per row
refuses 2 '--c-layout t has no effect' emit 8x8x8 --c-layout t
refuses 2 '--align-up 4 has no effect' emit 8x8x8 --align-up 4
refuses 2 '--a has no effect without a file' shapes --misses --a f16
refuses 2 '--retune has no effect with --variant' run 8x8x8 --retune --variant cpu
refuses 2 '--mode predict has no effect with --retune' run 8x8x8 --retune --mode predict
refuses 2 '--db has no effect on check without --misses' check good.csv good.csv --db some.db
refuses 2 '--time-limit has no effect without --probe' topology --time-limit 5
refuses 2 'sm_80 is no target of --backend cpu' emit 8x8x8 --target sm_80 --backend cpu
refuses 2 '--tp has no effect, as no file is a model' sweep good.csv --tp 8
refuses 2 '--tokens has no effect' shapes good.csv --tokens 1-256
refuses 2 '--name has no effect on the format csv' export --name shipped
refuses 2 '--json means --format json' export --json --format csv
refuses 2 'cannot both have standard output' compile 8x8x8 --json -o -
refuses 2 "there is no target 'sm_9O'" list --target sm_9O

refuses 1 'frozen' run 8x8x8 --mode frozen
refuses 1 'absent/kernel' compile 8x8x8 -o absent/kernel
GEMM_JIT_CC=no-such-compiler refuses 1 no-such-compiler run 8x8x8
GEMM_JIT_NVRTC=$PWD/absent.so refuses 1 'NVRTC.*absent\.so' compile 8x8x8 --target sm_90a
expect 1 bash -c "'$gemm_jit' emit 8x8x8 >/dev/full"
has err 'cannot write'

# A driver that is there but cannot be used is an error, and not a reason to use the CPU.
mkdir driver
echo 'int unrelated;' | cc -shared -x c -o driver/libcuda.so.1 -
GEMM_JIT_BACKEND='' LD_LIBRARY_PATH=$PWD/driver refuses 1 'NVIDIA driver lacks' run 8x8x8
