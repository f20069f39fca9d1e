"""Prepares a quantised model for transformers' own `save_pretrained`."""

import sys
from typing import Any

from gemm_jit.torch._experts._stacks import ExpertStack
from gemm_jit.torch._quantized import QuantizedLayer

METHOD = "gemm_jit"
VERSION = 1


def saved_settings() -> dict[str, Any]:
    return {"quant_method": METHOD, "format_version": VERSION}


def mark_as_quantized(module: Any) -> None:
    """Of the outermost of transformers' models that it holds."""
    theirs: Any = getattr(sys.modules.get("transformers.modeling_utils"), "PreTrainedModel", ())
    if not isinstance(module, theirs):
        for child in module.children():
            mark_as_quantized(child)
    elif any(isinstance(each, QuantizedLayer | ExpertStack) for each in module.modules()):
        module.config.quantization_config = saved_settings()
        # Saving would otherwise rename, split and join tensors as the original had them, which packed ones cannot bear.
        module._weight_conversions = []
