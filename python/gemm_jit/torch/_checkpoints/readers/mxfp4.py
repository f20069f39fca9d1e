"""MXFP4 in blocks, as gpt-oss stores its experts."""

from gemm_jit._weights import pack
from gemm_jit.torch._checkpoints._files import StoredLayer
from gemm_jit.torch._checkpoints._settings import Settings
from gemm_jit.torch._checkpoints.readers._common import Reader
from gemm_jit.torch._quantized import PackedLinear, QuantizedLayer

_GROUP_SIZE = 32


def _layer(layer: StoredLayer) -> QuantizedLayer:
    groups = layer.groups(_GROUP_SIZE)
    values = layer.read("weight_blocks", ["U8"], (layer.n, groups, _GROUP_SIZE // 2)).flatten(1)
    scales = layer.read("weight_scales", ["U8", "F8_E8M0"], (layer.n, groups))
    return PackedLinear(pack(values, scales, format="mxfp4", a_dtype=layer.dtype, k=layer.k), None, layer.dtype)


def reader(settings: Settings) -> Reader:
    settings.forbid("dequantize")
    return _layer
