"""`gemm-jit exec` over the real cuBLAS. tests/cublas has the cases that need no GPU."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import gemm_jit

pytestmark = pytest.mark.gpu

ROOT = Path(__file__).parents[2]
COMMAND = Path(gemm_jit.__file__).with_name("gemm-jit")
PYTHON = (sys.executable, Path(__file__).with_name("drop_in_programs.py"))


@pytest.fixture(autouse=True)
def empty_database(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_JIT_DB", str(tmp_path / "kernels.db"))


def run(option, *command):
    """What it prints, and from its report the products that were ours and the reasons why the others were not."""
    done = subprocess.run([COMMAND, "exec", option, "--report", "--", *command], capture_output=True, text=True)
    print(done.stderr)
    assert done.returncode == 0
    assert not re.search("gemm-jit: warning: (?!a graph holds a stand-in)", done.stderr)
    ours, offered = map(int, re.search(r"(\d+) of the (\d+) products", done.stderr).groups())
    reasons = set(re.findall(r"^ +\d+ +[1-9]\d* .*?: (.*)", done.stderr, re.MULTILINE))
    assert reasons or ours == offered
    return done.stdout, ours, reasons


def test_a_c_program_linked_against_cublas(tmp_path):
    if not (nvcc := shutil.which("nvcc")):
        pytest.skip("there is no CUDA toolkit")
    libraries, program = Path(nvcc).resolve().parents[1] / "lib64", tmp_path / "program"
    linking = (f"-L{libraries}", f"-Wl,-rpath,{libraries}", "-lcublas", "-lcudart")
    subprocess.run(["cc", f"-I{ROOT}", ROOT / "tests/cublas/on_gpu.c", "-o", program, *linking], check=True)
    assert run("--always", program)[1:] == (4, {"its arguments are invalid, or it is empty"})


def test_cupys_matmul():
    pytest.importorskip("cupy")
    assert run("--always", *PYTHON, "cupy_matmul")[1:] == (6, set())


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
def test_pytorchs_samples_of_its_products(dtype):
    pytest.importorskip("expecttest")
    _, ours, reasons = run("--always", *PYTHON, "opinfo_samples", dtype)
    assert ours >= 20
    assert reasons <= {"its arguments are invalid, or it is empty", "its alpha is 0"}


def test_a_captured_graph_follows_its_inputs():
    assert run("--always", *PYTHON, "captured_graph")[1:] == (4, set())


def test_two_reproducible_runs_on_one_table_give_the_same_bits(tmp_path, monkeypatch):
    def multiply():
        return run("--reproducible", *PYTHON, "unaligned_bits")

    assert multiply()[1] == 0
    subprocess.run([COMMAND, "sweep", "--misses", "--budget", "1"], check=True)
    subprocess.run([COMMAND, "export", "-o", tmp_path / "table.db"], check=True)
    monkeypatch.setenv("GEMM_JIT_TABLES", str(tmp_path / "table.db"))
    monkeypatch.setenv("GEMM_JIT_DB", str(tmp_path / "empty.db"))
    first = multiply()
    assert first[1:] == (50, set())
    assert multiply() == first
