"""Matches a checkpoint's tensors with a model's layers, before any is read."""

import re
from collections import defaultdict
from typing import Any

import torch
from torch import nn
from transformers.conversion_mapping import get_model_conversion_mapping
from transformers.core_model_loading import WeightConverter, WeightRenaming, dot_natural_key, rename_source_key
from transformers.pytorch_utils import Conv1D

from gemm_jit._errors import InvalidArgumentError, UnsupportedError
from gemm_jit.torch._checkpoints._experts import ExpertsFinder, StoredExperts
from gemm_jit.torch._checkpoints._files import FLOATS, Entry, StoredLayer
from gemm_jit.torch._quantized._layer import HALVES

# In the last part of the name of a tensor that only a quantised checkpoint has.
QUANTIZED_PART = re.compile("qweight|zero|scale|g_idx|packed|blocks|absmax|quant|compressed|bitmask|^SCB$")
KV_SCALES = ("k_scale", "v_scale", "kv_scale", "q_scale", "prob_output_scale", "output_scale")

_OF_EXPERTS = re.compile(r".*\bexperts(?=\.)")


class Names:
    """transformers' renaming of a checkpoint's tensors. Its loader has no public form that stops short of reading."""

    def __init__(self, model: Any, key_mapping: dict[str, str] | None) -> None:
        conversions = get_model_conversion_mapping(model, key_mapping)
        self._renamings = [each for each in conversions if isinstance(each, WeightRenaming)]
        self._converters = [each for each in conversions if isinstance(each, WeightConverter)]
        self._prefix = model.base_model_prefix
        self.tensors = model.state_dict()

    def renamed(self, key: str) -> str:
        """As transformers reports a tensor that the model has no place for."""
        return str(rename_source_key(key, self._renamings, self._converters)[0])

    def place_of(self, key: str) -> tuple[str | None, bool]:
        """The model's tensor, and whether this one is split, joined or permuted to make it."""
        for renamings, converters in (self._renamings, self._converters), ([], []):
            name, converter = rename_source_key(key, renamings, converters, self._prefix, self.tensors)
            if name in self.tensors:
                return name, converter is not None
        return None, False


def has_module(model: Any, name: str) -> bool:
    """A checkpoint's names may have the base model's prefix or not, whatever the model's have."""
    prefix = f"{model.base_model_prefix}."
    modules = dict(model.named_modules(remove_duplicate=False))
    return any(each in modules for each in (name, prefix + name, name.removeprefix(prefix)))


def _by_stem(entries: dict[str, Entry]) -> dict[str, dict[str, Entry]]:
    stems: dict[str, dict[str, Entry]] = defaultdict(dict)
    for key in sorted(entries, key=dot_natural_key):
        stem = key.partition(".weight.")[0] if ".weight." in key else key.rpartition(".")[0]
        stems[stem][key.removeprefix(f"{stem}.")] = entries[key]
    return stems


def _is_quantized(stem: str, entries: dict[str, Entry], names: Names) -> bool:
    for suffix, entry in entries.items():
        name, _ = names.place_of(f"{stem}.{suffix}")
        if name is None and QUANTIZED_PART.search(suffix) and suffix not in KV_SCALES:
            return True
        if name is not None and entry.dtype not in FLOATS and names.tensors[name].is_floating_point():
            return True
    return False


def _check_shapes(stem: str, entries: dict[str, Entry], names: Names) -> None:
    """Beside a quantiser, transformers 5.17 takes a tensor of any shape."""
    for suffix, entry in entries.items():
        name, is_converted = names.place_of(f"{stem}.{suffix}")
        if name and not is_converted and entry.shape != (shape := tuple(names.tensors[name].shape)):
            raise InvalidArgumentError(f"{stem}.{suffix} has the shape {entry.shape}, but the model's is {shape}")


def quantized_parts(
    model: Any, entries: dict[str, Entry], names: Names, dtype: torch.dtype, any_shape: bool
) -> tuple[list[StoredLayer], list[StoredExperts]]:
    """The tensors tell which they are: lists in the settings are too often of other names, or incomplete."""
    layers, half = [], dtype if dtype in HALVES else torch.float16
    # A linear layer brings each row of a wider input into f16's range, which the rows between two products rule out.
    experts = ExpertsFinder(model, names.place_of, dtype if dtype in HALVES else torch.bfloat16)
    for stem, own in _by_stem(entries).items():
        if experts.takes_stack(stem, own):
            continue
        if not _is_quantized(stem, own, names):
            if not any_shape:
                _check_shapes(stem, own, names)
            continue
        if experts.takes_one_expert(stem, own) or experts.takes_parameters(stem, own):
            continue
        weight, is_converted = names.place_of(f"{stem}.weight")
        name = (weight or "").rpartition(".")[0]
        module = model.get_submodule(name)
        if weight and not is_converted and isinstance(module, nn.Linear | Conv1D):
            n, k = module.weight.shape if isinstance(module, nn.Linear) else module.weight.shape[::-1]
            layers.append(StoredLayer(stem, name, [kind.__name__ for kind in type(module).__mro__], n, k, own, half))
        elif (owner := _OF_EXPERTS.match(names.renamed(f"{stem}.weight"))) and has_module(model, owner[0]):
            raise UnsupportedError(
                f"{stem} is quantised, but its model does not use transformers' interface for experts"
            )
        elif is_converted:
            raise UnsupportedError(f"{stem} is quantised, but transformers would rearrange it to make {weight}")
        elif weight or any(names.place_of(f"{stem}.{suffix}")[0] for suffix in own):
            kind = f"a {type(module).__name__}" if weight else "no linear layer"
            raise UnsupportedError(f"{stem} is quantised, but is {kind}: gemm-jit reads only linear layers")
    for each in experts.found.values():
        each.check_whole()
    return layers, [*experts.found.values()]
