"""The quantiser through which transformers leaves quantised layers to gemm-jit. It loads all else itself."""

import re
import warnings
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D
from transformers.quantizers.auto import register_quantization_config, register_quantizer
from transformers.quantizers.base import HfQuantizer
from transformers.utils import logging
from transformers.utils.quantization_config import QuantizationConfigMixin

from gemm_jit._errors import InvalidArgumentError, UnsupportedError
from gemm_jit._weights import is_act_order
from gemm_jit.torch._checkpoints._experts import StoredExperts
from gemm_jit.torch._checkpoints._files import FLOATS, StoredLayer, entries_of, open_file
from gemm_jit.torch._checkpoints._matching import KV_SCALES, Names, quantized_parts
from gemm_jit.torch._checkpoints._saving import mark_as_quantized
from gemm_jit.torch._checkpoints._settings import Settings
from gemm_jit.torch._checkpoints.readers import reader_for
from gemm_jit.torch._checkpoints.readers._common import Reader
from gemm_jit.torch._experts._layer import set_stacks
from gemm_jit.torch._experts._stacks import stacked
from gemm_jit.torch._quantized import QuantizedLayer
from gemm_jit.torch._weight_readers import names_read_by

# Not the name that a saved model has, or transformers alone would load one or not by what had been imported.
_METHOD = "gemm_jit_loader"
_USABLE_MEMORY = 0.85  # packing pads weights and widens scales, so a layer may outgrow its placeholder


@register_quantization_config(_METHOD)
@dataclass
class Config(QuantizationConfigMixin):
    """How to read a checkpoint. `source` holds its own settings."""

    quant_method: str = _METHOD  # type: ignore[assignment]
    source: dict[str, Any] = field(default_factory=dict)
    source_path: str = ""
    key_mapping: dict[str, str] | None = None
    ignore_kv_scales: bool = False
    ignore_mismatched_sizes: bool = False


class Placeholder(nn.Module):
    """Takes a layer's place and about its bytes, so that transformers finds it a device and loads nothing into it."""

    memory: Tensor

    def __init__(self, stored: StoredLayer, original: Any) -> None:
        super().__init__()
        size = sum(entry.size for entry in stored.entries.values())
        self.register_buffer("memory", torch.empty(size, dtype=torch.uint8, device="meta"), persistent=False)
        # Not registered. A parent may initialise its layers' parameters, which costs nothing on the meta device.
        vars(self).update(original=original, weight=original.weight, bias=original.bias)


def _needing_weights(model: nn.Module) -> set[str]:
    """The layers whose weight some code reads for itself."""
    read = {kind: names_read_by(kind) for kind in {type(module) for module in model.modules()}}
    needing = {
        name for name, each in model.named_modules() if type(each).forward not in (nn.Linear.forward, Conv1D.forward)
    }
    for name, module in model.named_modules():
        if names := read[type(module)]:
            needing.update(below for below, _ in module.named_modules(prefix=name) if below.rpartition(".")[2] in names)
    return needing


def _untie(model: Any, weights: set[str]) -> None:
    """A quantised head no longer shares the embedding's table."""
    tied = model.all_tied_weights_keys
    for target in [target for target, source in tied.items() if target in weights or source in weights]:
        del tied[target]
        model.config.tie_word_embeddings = model.config.get_text_config(decoder=True).tie_word_embeddings = False


def _read(reader: Reader, stored: StoredLayer) -> QuantizedLayer:
    try:
        return reader(stored)
    except (InvalidArgumentError, UnsupportedError) as error:
        if stored.stem in str(error):
            raise
        raise type(error)(f"{stored.stem}: {error}") from None


def _build(reader: Reader, stored: StoredLayer, original: Any, ignore_kv_scales: bool) -> QuantizedLayer:
    layer = _read(reader, stored)
    layer.model_dtype = original.weight.dtype
    if "bias" in stored or original.bias is not None:
        bias = stored.read("bias", FLOATS, (stored.n,))
        if original.bias is not None or bias.any():  # AutoGPTQ stores zeros for a layer that has none
            layer.bias = bias.to(original.weight.dtype)
    if ignore_kv_scales:
        stored.discard(*KV_SCALES)
    stored.check_all_read()
    if layer.weight.ndim == 2:  # so that no code can take it for the weight that it replaces
        layer.weight = layer.weight.flatten()
    return layer


def _hold_place(experts: StoredExperts) -> None:
    """As a Placeholder does. The module itself stays, for its biases and its gate."""
    size = sum(entry.size for layer in experts.layers for entry in layer.entries.values())
    experts.module.register_buffer("memory", torch.empty(size, dtype=torch.uint8, device="meta"), persistent=False)
    vars(experts.module).update({name: experts.module._parameters.pop(name) for name in experts.sizes})


def _build_experts(reader: Reader, experts: StoredExperts) -> None:
    device, open_once = experts.module.memory.device, cache(open_file)  # a header has thousands of entries
    del experts.module.memory

    def read(stored: StoredLayer) -> QuantizedLayer:
        stored.device, stored.open = device, open_once
        layer = _read(reader, stored)
        if "bias" in stored and stored.read("bias", FLOATS).any():  # AutoGPTQ stores zeros for a layer that has none
            raise UnsupportedError(f"{stored.stem} has a bias, and the model's experts have none")
        stored.check_all_read()
        return layer

    stacks = {
        name: stacked(
            (read(layers[expert]) for expert in range(experts.count)), experts.count, f"{experts.name}.{name}"
        )
        for name, layers in experts.projections.items()
    }
    open_once.cache_clear()
    if any(stack.label and is_act_order(stack.label) for stack in stacks.values()):
        warnings.warn(
            "act-order experts have no kernel, and are dequantised for each call, which is slow", stacklevel=2
        )
    set_stacks(experts.module, stacks)


def _widened(layer: QuantizedLayer, original: Any) -> Any:
    weight = layer.dequantize().to(original.weight.dtype)
    original.weight = nn.Parameter(weight.t().contiguous() if isinstance(original, Conv1D) else weight)
    original.bias = None if layer.bias is None else nn.Parameter(layer.bias)
    return original


@register_quantizer(_METHOD)
class Quantizer(HfQuantizer):
    quantization_config: Any

    def __init__(self, quantization_config: Config, **options: Any) -> None:
        super().__init__(quantization_config, **options)
        # What transformers loads is not quantised. Told otherwise, 5.17 leaves renamed tensors in their stored type.
        self.pre_quantized = False
        self._layers: list[StoredLayer] = []
        self._experts: list[StoredExperts] = []

    def validate_environment(self, *args: Any, device_map: Any = None, **options: Any) -> None:
        devices = set(map(str, device_map.values())) if isinstance(device_map, dict) else set()
        if "disk" in devices or ("cpu" in devices and len(devices) > 1):
            raise UnsupportedError(
                f"device_map puts the model on {', '.join(sorted(devices))}, but a quantised model cannot be "
                "offloaded: it must fit on the accelerators, or lie wholly on the CPU"
            )

    def adjust_max_memory(self, max_memory: dict[Any, Any]) -> dict[Any, Any]:
        return {device: int(size * _USABLE_MEMORY) for device, size in max_memory.items()}

    def update_dtype(self, dtype: torch.dtype) -> torch.dtype:
        """Where the configuration names no type, transformers takes that of some tensor."""
        return torch.bfloat16 if dtype.itemsize == 1 else dtype

    def _process_model_before_weight_loading(self, model: Any, **options: Any) -> None:
        config, dtype = self.quantization_config, model.config.dtype
        names, entries = Names(model, config.key_mapping), entries_of(options["checkpoint_files"])
        self._layers, self._experts = quantized_parts(model, entries, names, dtype, config.ignore_mismatched_sizes)
        for experts in self._experts:
            _hold_place(experts)
        self._needing_weights = _needing_weights(model) & {stored.name for stored in self._layers}
        for stored in self._layers:
            model.set_submodule(stored.name, Placeholder(stored, model.get_submodule(stored.name)))
        _untie(model, {f"{stored.name}.weight" for stored in self._layers})
        # The attribute by which models tell transformers what not to report.
        of_first_experts = [layers[0] for experts in self._experts for layers in experts.projections.values()]
        keys = {entry.key for stored in self._layers + of_first_experts for entry in stored.entries.values()}
        stems = {key.rpartition(".")[0] for key in keys | {names.renamed(key) for key in keys}}
        choices = "|".join(map(re.escape, stems)).replace(r"experts\.0\.", r"experts\.\d+\.")
        ours = [rf"^(?:{choices})\.[^.]+$"] if stems else []
        model._keys_to_ignore_on_load_unexpected = {*(model._keys_to_ignore_on_load_unexpected or ()), *ours}

    def _process_model_after_weight_loading(self, model: Any, **options: Any) -> None:
        config = self.quantization_config
        reader = reader_for(Settings(config.source, config.source_path), config.ignore_kv_scales)
        for stored in logging.tqdm(self._layers, desc="Packing layers") if self._layers else ():
            placeholder = model.get_submodule(stored.name)
            stored.device = placeholder.memory.device
            del placeholder.memory
            layer: Any = _build(reader, stored, placeholder.original, config.ignore_kv_scales)
            if stored.name in self._needing_weights:
                layer = _widened(layer, placeholder.original)
            if hook := getattr(placeholder, "_hf_hook", None):  # which brings the input to this device
                from accelerate.hooks import add_hook_to_module

                add_hook_to_module(layer, hook)
            model.set_submodule(stored.name, layer.train(model.training))
        for experts in logging.tqdm(self._experts, desc="Packing experts") if self._experts else ():
            _build_experts(reader, experts)
        if widened := sorted(self._needing_weights):
            warnings.warn(
                f"the model needs the weights of {len(widened)} layers as matrices, so they were dequantised: "
                f"{widened[0]} is one",
                stacklevel=2,
            )
        if len(widened) == len(self._layers) and not self._experts:
            HfQuantizer.remove_quantization_config(self, model)
        mark_as_quantized(model)
        self._layers, self._experts = [], []

    def is_serializable(self) -> bool:
        return True

    @property
    def is_trainable(self) -> bool:
        return True

    @property
    def is_compileable(self) -> bool:
        return True
