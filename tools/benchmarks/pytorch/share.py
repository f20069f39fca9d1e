"""How much of the time that a step spends on matrix products is gemm-jit's."""

from collections.abc import Callable

from torch.profiler import profile

# The operators under which PyTorch launches a GEMM.
THEIRS = frozenset(f"aten::{name}" for name in ("mm", "addmm", "bmm", "baddbmm", "mv", "addmv", "_grouped_mm"))


def describe_share(step: Callable[[], object], device: str) -> str:
    with profile(acc_events=True) as profiler:
        step()
    times = {
        each.key: each.self_cpu_time_total if device == "cpu" else each.self_device_time_total
        for each in profiler.key_averages()
        if each.key in THEIRS or each.key.startswith("gemm_jit::")
    }
    total = sum(times.values())
    left = {name: time / total for name, time in times.items() if name in THEIRS}
    others = "".join(f"; {name} has {share:.1%}" for name, share in sorted(left.items()))
    return f"{1 - sum(left.values()):.1%} of GEMM time is ours{others}"
