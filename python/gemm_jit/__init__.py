"""Matrix multiplication with kernels made for the problem, for any array that has DLPack.

`gemm_jit.torch` has PyTorch's operators and layers. Importing either starts no driver, thread or database.
"""

from gemm_jit import _native, _nvrtc
from gemm_jit._errors import Error, InvalidArgumentError, LibraryWarning, NotTunedError, UnsupportedError
from gemm_jit._matmul import Lora, matmul
from gemm_jit._moe import Experts, moe
from gemm_jit._settings import Stats, configure, stats
from gemm_jit._unpack import unpack
from gemm_jit._weights import PackedWeights, pack

__all__ = [
    "Error",
    "Experts",
    "InvalidArgumentError",
    "LibraryWarning",
    "Lora",
    "NotTunedError",
    "PackedWeights",
    "Stats",
    "UnsupportedError",
    "configure",
    "matmul",
    "moe",
    "pack",
    "stats",
    "unpack",
]
__version__ = _native.version()

_nvrtc.name_for_library()
