"""The application benchmarks run at their tiny size, and print what they are for."""

import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

import gemm_jit

pytest.importorskip("peft")
FOLDER = Path(__file__).parents[2] / "tools/benchmarks/pytorch"


class ThisProcess:
    """Saves each job its imports."""

    def __init__(self, jobs):
        pass

    def run(self, job, environment, *arguments):
        module, function = job.split(".")
        return getattr(import_module(module), function)(*arguments)


@pytest.fixture
def applications(monkeypatch, capsys, device):
    monkeypatch.syspath_prepend(FOLDER)
    module = import_module("applications")
    monkeypatch.setattr(module, "Processes", ThisProcess)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["applications.py", *arguments, "--tiny", "--turns=2", f"--device={device}"])
        before = gemm_jit.stats()
        module.main()
        assert gemm_jit.stats() != before, "no model was patched"
        return capsys.readouterr().out

    return run


def test_cold_workloads(applications):
    output = applications("requests", "ragged", "gains", "--control", "--seconds=0.1", "--goal=1000")
    for side in ("patched", "control"):
        assert re.search(rf"requests, {side}, first token: \d of 6 wait", output)
        assert re.search(rf"ragged, {side}: 3 steps take [\d.]+ times", output)
    assert output.count("gains, second process: speed") == 1


@pytest.mark.parametrize("name", ["decode", "prefill", "nanogpt", "lora"])
def test_settled_workloads(applications, device, name):
    forms, tolerance = (["eager"], 1e-5) if device == "cpu" else (["eager", "graph"], 3e-2)
    found = re.findall(rf"{name} \w+, (\w+): speed .* differ by (.+)", applications(name, "--forms", *forms))
    assert [form for form, _ in found] == forms
    assert all(float(difference) < tolerance for _, difference in found)


@pytest.mark.parametrize("name", ["qwen3_moe", "mixtral", "gpt_oss"])
def test_mixtures_of_experts(applications, name):
    output = applications(name, "--forms=eager", "--always")
    assert float(re.search(r"([\d.]+)% of GEMM time is ours", output)[1]) > 0
    assert "grouped_mm" not in output
    assert re.search(rf"{name} \d+, eager: speed", output)


def test_qlora_is_timed_beside_16_bit_lora(applications):
    output = applications("qlora", "--forms=eager")
    found = re.findall(r"qlora nf4 32 tokens, eager, adapters (\w+): [\d.]+ times .* loss is (.+) for (.+)", output)
    assert [side for side, _, _ in found] == ["apart", "joined"]
    assert all(float(ours) == pytest.approx(float(plain), rel=0.01) for _, ours, plain in found)


def test_the_command_runs_a_workload_in_a_process_of_its_own(tmp_path, monkeypatch):
    monkeypatch.setenv("GEMM_JIT_MODE", "predict")
    database = tmp_path / "kept.db"
    arguments = ["decode", "--tiny", "--forms=eager", "--turns=2", f"--database={database}"]
    output = subprocess.check_output([sys.executable, FOLDER / "applications.py", *arguments], text=True)
    assert "decode 1, eager: speed" in output
    assert database.exists()
