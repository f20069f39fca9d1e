#!/usr/bin/env python3
"""Tables, lists and logs. Usage: formats_test.py GEMM_JIT"""

import csv
import io
import subprocess
import tempfile
import unittest
from pathlib import Path

from shapes import FIXTURES, GEMM_JIT, demands, problem, problems, refusal, run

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

    def test_deepbench_is_column_major(self):
        text = "m,n,k,a_t,b_t\n32,8,16,true,false\n32,8,16,FALSE,TRUE\n"
        self.assertEqual(problems(text), [problem("8x32x16", layout="nt"), problem("8x32x16", layout="tn")])

    def test_text_stays_text(self):
        names = ["=cmd|' /C calc'!A0", "'+1", "@x", "-1", '"a",b;c', "é<b>"]
        table = io.StringIO()
        csv.writer(table).writerows([["m", "n", "k", "name"], *([m + 1, 8, 8, name] for m, name in enumerate(names))])
        written = [row["name"] for row in csv.DictReader(io.StringIO(run(table.getvalue()).stdout.decode()))]
        self.assertEqual(written, ["'" + names[0], "'+1", "'@x", "'-1", *names[4:]])
        self.assertEqual(demands(table.getvalue())[0]["name"], names[0])
        self.assertEqual(demands(b"m,n,k,name\n1,1,1,caf\xe9\x1b[2J")[0]["name"], "caf??[2J")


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
            ("m,n,k\n0,1,1\n", "line 2: m, n and batch"),
            ("m,n,k,count\n1,1,1,-2\n", "line 2: count is '-2'"),
            ("m,n,k,M\n", "line 1: two columns"),
            ('m,n,k\n1,1,"1\n', "line 2: a quote is never closed"),
            ("8x8\n8x8x8\n", "line 1: '8x8' is not a shape"),
            ("8x8x8\neight\n", "line 2: 'eight' is not a problem"),
            ("8x8x8 --colour red\n", "line 1: a problem has no field 'colour'"),
            ("Validator,PT_VERSION,2\nGemmTunableOp_Half_TN,tn_8_8\n", "line 2: k is ''"),
            ("GemmTunableOp_Half_TN,tn_8_8_64_ld_8_64_8\n", "line 1: lda is 8"),
            (f"{BENCH}\nhipblaslt-bench -m 8 -n 8\n", "line 2: -k is ''"),
            (cut_short, "line 2: it has no"),
            ("", "is no workload"),
            ("m,n,k\n1,1,1\n".encode("utf-16"), "not UTF-8"),
        ]:
            self.assertIn(words, refusal(text))
        self.assertIn("cannot read", refusal(FIXTURES))

    def test_limits(self):
        self.assertIn("line 2: it is longer than the limit", refusal("8x8x8\n" + "8" * 70_000))
        self.assertIn("line 1: it nests deeper than the limit", refusal('{"a":' + "[" * 100_000))
        self.assertIn("larger than the limit of 64 MiB", refusal(b"{" + b" " * (65 << 20)))
        self.assertIn("above the limit of 128", refusal("m,n,k," + ",".join(f"c{i}" for i in range(200))))
        self.assertIn("not UTF-8", refusal(Path("/dev/zero")))
        with tempfile.NamedTemporaryFile() as sparse:
            sparse.truncate(5 << 30)
            self.assertIn("larger than the limit of 4096 MiB", refusal(Path(sparse.name)))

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
