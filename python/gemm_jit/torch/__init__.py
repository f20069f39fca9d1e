"""gemm-jit's products as PyTorch's operators and layers. docs/pytorch.md is the manual."""

from gemm_jit.torch._checkpoints import from_pretrained
from gemm_jit.torch._cross_entropy import linear_cross_entropy
from gemm_jit.torch._functional import linear, scaled_mm
from gemm_jit.torch._layers import Linear, LoraLinear
from gemm_jit.torch._patch import patch, unpatch
from gemm_jit.torch._quantize import quantize
from gemm_jit.torch._quantized import Fp8Linear, Int4Linear, Int8Linear, PackedLinear
from gemm_jit.torch._report import report
from gemm_jit.torch._report_table import Report, ReportRow
from gemm_jit.torch._warm_up import warm_up
from gemm_jit.torch._workload import Workload, WorkloadRow, problems

__all__ = [
    "Fp8Linear",
    "Int4Linear",
    "Int8Linear",
    "Linear",
    "LoraLinear",
    "PackedLinear",
    "Report",
    "ReportRow",
    "Workload",
    "WorkloadRow",
    "from_pretrained",
    "linear",
    "linear_cross_entropy",
    "patch",
    "problems",
    "quantize",
    "report",
    "scaled_mm",
    "unpatch",
    "warm_up",
]
