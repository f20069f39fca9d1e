#!/usr/bin/env python3
"""Tables, lists and logs. Usage: formats_test.py GEMM_JIT"""

import csv
import io
import subprocess
import tempfile
import unittest
from pathlib import Path

from shapes import FIXTURES, GEMM_JIT, entries, problem, problems, refusal, run

TENSOR, ROW = "--scale-a tensor --scale-b tensor", "--scale-a row --scale-b row"
BENCH = "hipblaslt-bench --api_method c -m 256 -n 8 -k 64 --transA T --transB N --some_new_flag 3 "


class Tables(unittest.TestCase):
    def test_as_spreadsheets_save_them(self):
        expected = [problem("16x32x64", "f16", count=2), problem("8x4096x2", layout="nn")]
        for text in [
            "m,n,k,a,layout\n16,32,64,f16,\n8,4096,2,,nn\n16,32,64,f16,nt",
            '\ufeffOur shapes;;\r\n\r\n K ;N;"M";Layout;A;note\r\n64;32;16;;F16;"a;\r\nb"\r\n;;\r\n2;4096.0;8;NN;;5"\r\n'
            "64;32;16;;f16;;;\r\n",
            "\tm\tn\tk\ta\tlayout\tcount\r\t16\t32\t64\tf16\t\t2\r# off\r\t8\t4.096E+03\t2\u00a0\t\tnn\rTotal\t24\t4128\t66",
            '"16x32x64 --a f16",\r\n,\r\n8X4096x2 --layout=nn # a comment\n16x32x64  --a f16\n',
        ]:
            self.assertEqual(problems(text), expected, text)

    def test_a_comment_need_not_be_csv(self):
        self.assertEqual(problems('m,n,k\n# next, "small" ones\n1,8,8\n'), [problem("1x8x8")])

    def test_flags_fill_in_what_a_file_leaves_out(self):
        found = problems("m,n,k,a\n1,8,8,\n2,8,8,f32\n", "--a", "f16", "--constant", "b")
        self.assertEqual(
            found, [problem("1x8x8", "f16", more="--constant b"), problem("2x8x8", "f32", more="--constant b")]
        )

    def test_aiter(self):
        text = (
            "B,M,N,K,bias,dtype,outdtype,scaleAB\n4,1,16,32,True,torch.float16,torch.float32,False\n"
            "1,2,16,32,False,torch.float8_e4m3fnuz,torch.bfloat16,True\n"
        )
        expected = [
            problem("1x16x32", "f16", d="f32", more="--batch 4 --bias f32"),
            problem("2x16x32", "e4m3_fnuz", d="bf16", more=TENSOR),
        ]
        self.assertEqual(problems(text), expected)

    def test_aiter_in_8_bits(self):
        text = "M,N,K,q_dtype_w\n8,256,512,torch.int8\n8,256,512,torch.float8_e4m3fn\n"
        self.assertEqual(problems(text), [problem("8x256x512", a, d="bf16", more=ROW) for a in ("i8", "e4m3")])
        self.assertIn(TENSOR, problems(text, "--scaling", "tensor")[0][0])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "a8w8_blockscale_untuned_gemm.csv")
            path.write_text(text)
            self.assertIn("--scale-a 1x128 --scale-b 128x128", problems(path)[1][0])

    def test_other_names_for_what_changes_a_problem(self):
        for names, cells, expected in [
            ("batch_size,a_dtype", "32,float16", problem("8x16x64", "f16", more="--batch 32")),
            ("Batch Count,dtypeA,outputDtype", "2,FP16,f32", problem("8x16x64", "f16", d="f32", more="--batch 2")),
            (
                "weight_dtype,input_dtype,scaling",
                "uint4,half,group32",
                problem("8x16x64", "f16", b="u4", more="--scale-b group32"),
            ),
            ("dtype,d_type", "f16_r,f32_r", problem("8x16x64", "f16", d="f32")),
            ("c_type,beta", "float,0.5", problem("8x16x64", d="f32", more="--c f32")),
            ("has_bias,bias_dtype,act", "True,f32,relu", problem("8x16x64", more="--bias f32 --activation relu")),
            ("has_bias,bias_dtype,act", "False,f32,None", problem("8x16x64")),
            ("num_experts,call_count", "4,7", problem("8x16x64", more="--groups 4", count=7)),
            ("B,batch,lda,epilogue", "3,3,64,none", problem("8x16x64", more="--batch 3")),
        ]:
            self.assertEqual(problems(f"M,N,K,{names}\n8,16,64,{cells}\n"), [expected])
        self.assertEqual(problems("problem,batch\n8x16x64,3\n"), [problem("8x16x64", more="--batch 3")])

    def test_no_column_that_may_matter_is_passed_over_in_silence(self):
        for names, cells, words in [
            ("transA,transB", "T,N", "line 2: transA does not say whether"),
            ("lda", "67", "lda is '67'"),
            ("kind", "float16", "'float16' in the column 'kind' is a type"),
            ("quant_type", "per_token", "quant_type is 'per_token'"),
            ("model_dtype", "float16", "model_dtype is 'float16'"),
            ("group_size", "128", "group_size is '128'"),
            ("batch,batch_size", "2,4", "batch and batch_size mean the same, and disagree"),
            ("precision", "fp4", "precision: a is 'fp4'"),
        ]:
            self.assertIn(words, refusal(f"M,N,K,{names}\n8,16,64,{cells}\n"))
        warned = run("m,n,k,heads,batch_time_us,kernelName,note\n8,16,64,2,1.5,f16,x\n")
        self.assertTrue(warned.stderr.endswith(b"were ignored: 'heads'\n"), warned)

    def test_an_error_value_is_no_comment(self):
        for value in ("#DIV/0!", "#N/A", "#NAME?", "#REF!", "#WERT!", "#NV", "#¡VALOR!", "#####"):
            self.assertIn(f"line 2: m is '{value}'", refusal(f"M,N,K\n{value},8,8\n16,8,8\n"))
        self.assertEqual(problems("name,m,n,k\n#N/A,1,8,8\n#qkv,2,8,8\n#really?\n#####\n"), [problem("1x8x8")])
        self.assertIn("line 2: '#REF!' is not a problem", refusal("8x8x8\n#REF!\n"))
        self.assertIn("line 1: it has a spreadsheet's error value", refusal("#REF!\n8x8x8\n"))

    def test_deepbench_is_column_major(self):
        text = "m,n,k,a_t,b_t\n32,8,16,true,false\n32,8,16,FALSE,TRUE\n"
        self.assertEqual(problems(text), [problem("8x32x16", layout="nt"), problem("8x32x16", layout="tn")])

    def test_text_stays_text(self):
        names = ["=cmd|' /C calc'!A0", "'+1", "@x", "-1", '"a",b;c', "é<b>"]
        table = io.StringIO()
        csv.writer(table).writerows([["m", "n", "k", "name"], *([m + 1, 8, 8, name] for m, name in enumerate(names))])
        written = [row["name"] for row in csv.DictReader(io.StringIO(run(table.getvalue()).stdout.decode()))]
        self.assertEqual(written, ["'" + names[0], "'+1", "'@x", "'-1", *names[4:]])
        self.assertEqual(entries(table.getvalue())[0]["name"], names[0])
        self.assertEqual(entries(b"m,n,k,name\n1,1,1,caf\xe9\x1b[2J")[0]["name"], "caf??[2J")


class Logs(unittest.TestCase):
    """The fixtures' expectations follow from the calls in record.py."""

    SEEN_BY_BOTH = [
        problem("72x256x512"),
        problem("40x136x96", "f16", "nn"),
        problem("40x136x96", layout="tn"),
        problem("32x48x64", layout="nn", more="--batch 6"),
        problem("72x256x512", more="--align-a 2"),
        problem("72x256x512", "f32", more="--bias f32"),
        problem("72x256x512", "f32", more="--bias f32 --math tf32"),
        problem("64x64x64", "f64", "nn"),
    ]

    def test_cublaslt(self):
        expected = [
            *self.SEEN_BY_BOTH,
            problem("72x256x512", more="--bias bf16", count=3),
            problem("72x256x512", more="--c bf16"),
            problem("72x256x512", more="--bias bf16 --activation gelu_tanh"),
            problem("32x256x512", "e4m3", d="bf16", more=TENSOR),
            problem("32x256x512", "e4m3", d="bf16", more=f"--bias bf16 {TENSOR} --math fast-fp8"),
            problem("32x256x512", "e4m3", d="bf16", more=ROW),
            problem("128x256x512", "e4m3", d="bf16", more="--scale-a 1x128 --scale-b 128x128 --scale-a-layout t"),
            problem("32x256x512", "i8", d="i32"),
        ]
        log = (FIXTURES / "cublaslt.log").read_text()
        noise = "loading, m, 3x faster\n[cublasLt][1][Trace][cublasLtMatmulAlgoGetHeuristic] Adesc=[rows=1]\n"
        self.assertCountEqual(problems(noise + log + noise), expected)
        self.assertIn(b"skipped 1 that gemm-jit cannot describe, first at line 19", run(log).stderr)

    def test_tunableop(self):
        for name in ("tunableop_untuned.csv", "tunableop_tuned.csv"):
            self.assertCountEqual(
                problems(FIXTURES / name), [*self.SEEN_BY_BOTH, problem("72x256x512", more="--bias bf16")]
            )
        text = (
            "GemmTunableOp_Half_TN,tn_4096_72_11008,Gemm_Rocblas_1,inf\n"
            "ScaledGemmTunableOp_Float8_e4m3fnuz_Float8_e5m2fnuz_BFloat16_TN,tn_64_8_32_ld_32_32_64_rw_1_bias_BFloat16\n"
            "ScaledGemmTunableOp_Float8_e4m3fn_Float8_e4m3fn_Half_TN,tn_64_8_32_ld_32_32_64_rw_0_bias_None,Default,0.1\n"
        )
        expected = [
            problem("72x4096x11008", "f16"),
            problem("8x64x32", "e5m2_fnuz", b="e4m3_fnuz", d="bf16", more=f"--bias bf16 {ROW}"),
            problem("8x64x32", "e4m3", d="f16", more=TENSOR),
        ]
        self.assertEqual(problems(text), expected)

    def test_newer_tunableop(self):
        shape, ld = "tn_64_8_32", "_ld_32_32_64"
        fp8 = "Float8_e4m3fn"
        scaled = f"ScaledGemmTunableOp_{fp8}_{fp8}_Half_TN,{shape}{ld}_a_{fp8}_b_{fp8}_c_Half_as_Float_bs_Float"
        with_bias = f"GemmAndBiasTunableOp_Half_TN,{shape}{ld}"
        for line, expected in [
            (f"GemmTunableOp_bfx9_TN,{shape}{ld}_compute_bf16x9_r,Default,0.1", problem("8x64x32", "f32")),
            (f"{with_bias}_act_GELU", problem("8x64x32", "f16", more="--bias f16 --activation gelu_tanh")),
            (f"{with_bias}_bias_None", problem("8x64x32", "f16", more="--c f16")),
            (
                f"{with_bias},Default,1,BLAS_PARAMS: - {{ function: matmul, activation: RELU, bias_type: f16_r }}",
                problem("8x64x32", "f16", more="--bias f16 --activation relu"),
            ),
            (
                f"{scaled}_ast_1_bst_1_dscale_0_fast_1_bias_None",
                problem("8x64x32", "e4m3", d="f16", more=f"{ROW} --math fast-fp8"),
            ),
            (
                f"{scaled}_ast_5_bst_4_dscale_0_fast_0_bias_Half",
                problem(
                    "8x64x32", "e4m3", d="f16", more="--bias f16 --scale-a 1x128 --scale-b 128x128 --scale-a-layout t"
                ),
            ),
        ]:
            text = f"GemmTunableOp_Half_TN,tn_64_*_32{ld},Default,0.1\n{line}\n{scaled}_ast_3_bst_3\n"
            self.assertEqual(problems(text), [expected])
            self.assertIn(b"skipped 2 that gemm-jit cannot describe, first at line 1: a size is '*'", run(text).stderr)

    def test_commands_as_people_type_them(self):
        expected = [problem("8x256x64", more="--batch 2")]
        for text in [
            "hipblaslt-bench -m 256 -n 8 \\\r\n  -k 64 --batch_count 2 \\ \r\n  --transA T -r bf16_r\r\n",
            "$ ./hipblaslt-bench\\\n\t-m 256 -n 8 -k 64 --transA='T' -r bf16_r --batch_count 2 2>&1 | tail -n 3\n",
            "hipblaslt-bench -m 256 -n 8 -k 64 --transA T -r bf16_r --batch_count 2 # not -k 32\n",
            "8x256x64 \\\n  --batch 2\n",
        ]:
            self.assertEqual(problems(text), expected, text)

    def test_rocblas(self):
        command = "./rocblas-bench --transposeA T --transposeB N -m 256 -n 8 -k 64 --lda 64 --ldb 64 "
        text = (
            f"{command} -f gemm -r f32_r --beta 0 --ldc 257\n"
            f"{command} -f gemm_strided_batched -r h --beta 1 --batch_count 3\n"
            f"{command} -f gemm_ex --a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r --batch_count 3\n"
            "./rocblas-bench -f axpy -r f32_r -n 8\n"
            f"{BENCH}\n"
        )
        expected = [
            problem("8x256x64", "f32", more="--align-d 4"),
            problem("8x256x64", "f16", more="--batch 3 --c f16"),
            problem("8x256x64", "i8", d="i32"),
            problem("8x256x64", "f16"),
        ]
        self.assertEqual(problems(text), expected)
        self.assertIn(b"line 4: 'axpy' is not a product", run(text).stderr)

    def test_a_profile_that_a_yaml_library_has_written_again(self):
        call = "- K: 64\n  M: 256 # rows\n  N: 8\n  call_count: 2\n  function: 'matmul'\n  transA: T\n  transB: N\n"
        self.assertEqual(problems(f"---\n{call}\n{call}"), [problem("8x256x64", "f16", count=4)])
        self.assertIn("line 8: it is not one call: K is a list", refusal(call + call.replace("64", "[64]")))

    def test_profiles(self):
        call = "- { function: matmul, M: 256, N: 8, K: 64, transA: T, transB: N, gradient: false, scaleA: 0, "
        text = (
            f"{call} a_type: bf16_r, b_type: bf16_r, d_type: bf16_r, bias_vector: false, call_count: 5000000000 }}\n"
            f"{call}\n    bias_vector: true, bias_type: f32_r, activation_type: relu }}\n"
            "- { rocblas_function: \"rocblas_dgemm_strided_batched\", transA: 'N', transB: 'T', M: 256, N: 8, K: 64, "
            "batch_count: 2, call_count: 3 }\n"
        )
        expected = [
            problem("8x256x64", count=5_000_000_000),
            problem("8x256x64", "f16", more="--bias f32 --activation relu"),
            problem("8x256x64", "f64", "tn", more="--batch 2", count=3),
        ]
        self.assertEqual(problems(text), expected)

    def test_hipblaslt(self):
        fp8 = BENCH + "--a_type f8_r --b_type bf8_r --d_type bf16_r --scaleA 2 --scaleB 1\n"
        text = (
            f"{BENCH} --ldb 66 --beta -1.5 --bias_vector --bias_type f32_r --activation_type swish --batch_count 2\n"
            f"some other output\n{fp8}{BENCH} -r f32_r --compute_type xf32_r --bias_type f32_r\n"
        )
        expected = [
            problem("8x256x64", "f16", more="--batch 2 --c f16 --bias f32 --activation silu --align-a 4"),
            problem("8x256x64", "e5m2", b="e4m3", d="bf16", more="--scale-a tensor --scale-b row"),
            problem("8x256x64", "f32", more="--math tf32"),
        ]
        self.assertEqual(problems(text), expected)
        self.assertIn("--a e5m2_fnuz --b e4m3_fnuz", problems(fp8, "--a", "e4m3_fnuz")[0][0])


class BadInput(unittest.TestCase):
    def test_a_bad_line_is_named(self):
        cut_short = (FIXTURES / "cublaslt.log").read_text()[:800]
        for text, words in [
            ('m,n,k,name\n1,1,1,"two\nlines"\n1,one,1,x\n', "line 4: n is 'one'"),
            ("m,n,k\r\n\r\n1,1\r\n", "line 3: k is ''"),
            ("m,n,k\n1,4,096,8\n", "line 2: 4 cells"),
            ("m;n;k\n1;4.096;8\n", "line 2: n is '4.096'"),
            ("m,n,k\n\x1b[2J,1,1\n", "line 2: m is '?[2J'"),
            ("m,n,k\n0,1,1\n", "line 2: m, n and batch"),
            ("m,n,k,count\n1,1,1,-2\n", "line 2: count is '-2'"),
            ("m,n,k,M\n", "line 1: two columns"),
            ('m,n,k\n1,1,"1\n', "line 2: a quote is never closed"),
            ('name,m,n,k\n"a" b,1,1,1\n"c",2,2,2\n', "line 2: a cell goes on after its closing quote"),
            ('m,n,k,name\r1,1,1,"two\rlines"\r1,one,1,x\r', "line 4: n is 'one'"),
            ("8x8\n8x8x8\n", "line 1: '8x8' is not a shape"),
            ("8x8x8\neight\n", "line 2: 'eight' is not a problem"),
            ("8x8x8 --colour red\n", "line 1: a problem has no field 'colour'"),
            ("Validator,PT_VERSION,2\nGemmTunableOp_Half_TN,tn_8_8\n", "line 2: k is ''"),
            ("GemmTunableOp_Half_TN,tn_8_8_64_ld_8_64_8\n", "line 1: lda is 8"),
            (f"{BENCH}\nhipblaslt-bench -m 8 -n 8\n", "line 2: -k is ''"),
            (f"{BENCH} \\\n --batch_count x\n", "line 1: batch_count is 'x'"),
            (f"{BENCH}\n  --a_type bf16_r\n", "line 2: it goes on with the command above it"),
            (f"{BENCH} \\\n", "line 1: the file ends before it does"),
            (f"{BENCH} -k 32\n", "line 1: it gives k twice"),
            (f"{BENCH} && {BENCH}\n", "line 1: it has two commands"),
            ("- { function: matmul, M: 8, N: 8, K: 1", "line 1: the file ends before it does"),
            ("16 \u00d7 32 \u00d7 64\n8x8x8\n", "line 1: '16' is not a shape"),
            (cut_short[: cut_short.index(" beta=")], "line 1: it has no beta="),
            (cut_short, "line 2: it has no"),
            ("", "is no workload"),
            ("m,n,k\n1,1,1\n".encode("utf-16"), "not UTF-8"),
        ]:
            self.assertIn(words, refusal(text))
        self.assertIn("cannot read", refusal(FIXTURES))

    def test_limits(self):
        self.assertIn("line 2: it is longer than the limit", refusal("8x8x8\n" + "8" * 70_000))
        self.assertIn("line 2: a quote is never closed, or the row", refusal('m,n,k\n"' + "1,1,1\n" * 20_000))
        self.assertIn("above the limit of 128", refusal("m,n,k" + "," * 65_530 + "x"))
        self.assertIn("line 1: it nests deeper than the limit", refusal('{"a":' + "[" * 100_000))
        self.assertIn("larger than the limit of 64 MiB", refusal(b"{" + b" " * (65 << 20)))
        self.assertIn("above the limit of 128", refusal("m,n,k," + ",".join(f"c{i}" for i in range(200))))
        self.assertIn("not UTF-8", refusal(Path("/dev/zero")))
        with tempfile.NamedTemporaryFile() as sparse:
            sparse.truncate(5 << 30)
            self.assertIn("larger than the limit of 4096 MiB", refusal(Path(sparse.name)))

    def test_a_large_file_of_small_values_is_refused_before_it_is_parsed(self):
        self.assertIn("more values than the limit", refusal(b'{"a":[' + b"{}," * 21_000_000 + b"{}]}"))
        self.assertIn("more values than the limit", refusal(b"[\n" + b"{},\n" * 15_000_000 + b"{}]"))
        self.assertIn("goes on beyond the limit", refusal("8x8x8" + " \\\n" * 70_000))

    def test_memory_follows_distinct_problems(self):
        def peak_kilobytes(thousands):
            lines = "".join(f"{BENCH.replace('-n 8', f'-n {m + 1}')}\n" for m in range(1000)).encode()
            with subprocess.Popen([GEMM_JIT, "shapes", "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
                for _ in range(thousands):
                    process.stdin.write(lines)
                process.stdin.flush()
                status = Path(f"/proc/{process.pid}/status").read_text()
                self.assertEqual(process.communicate()[0].count(f",{thousands}\n".encode()), 1000)
            return int(status.split("VmHWM:")[1].split()[0])

        self.assertLess(peak_kilobytes(1000), peak_kilobytes(10) + 2048)


if __name__ == "__main__":
    unittest.main()
