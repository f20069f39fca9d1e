"""A reader for each kind of checkpoint. Each checks its settings at once, and returns what builds a layer."""

from collections.abc import Callable

from gemm_jit.torch._checkpoints._saving import METHOD
from gemm_jit.torch._checkpoints._settings import Settings
from gemm_jit.torch._checkpoints.readers import (
    awq,
    bitsandbytes,
    compressed_tensors,
    fp8,
    gptq,
    modelopt,
    mxfp4,
    quark,
    saved,
)
from gemm_jit.torch._checkpoints.readers._common import Reader

KV_ADVICE = "pass ignore_kv_scales=True to run it with an ordinary KV cache"

_READERS: dict[str, Callable[[Settings], Reader]] = {
    "awq": awq.reader,
    "bitsandbytes": bitsandbytes.reader,
    "compressed-tensors": compressed_tensors.reader,
    "fbgemm_fp8": fp8.fbgemm_reader,
    "fp8": fp8.reader,
    "gptq": gptq.reader,
    "modelopt": modelopt.reader,
    "mxfp4": mxfp4.reader,
    "quark": quark.reader,
    METHOD: saved.reader,
}


def reader_for(settings: Settings, ignore_kv_scales: bool) -> Reader:
    reader = _READERS[settings.one_of("quant_method", *_READERS)](settings)
    if not ignore_kv_scales:
        settings.forbid("kv_cache_scheme", "kv_cache_quant_algo", "kv_cache_quant_config", advice=KV_ADVICE)
        settings.part("export", {}).forbid("kv_cache_group", advice=KV_ADVICE)
    return reader
