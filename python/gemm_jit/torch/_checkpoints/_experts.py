"""Finds quantised experts among a checkpoint's tensors, and shows each expert's projection as a linear layer."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeAlias

import torch

from gemm_jit._errors import InvalidArgumentError, UnsupportedError
from gemm_jit.torch._checkpoints._files import FLOATS, Entry, StoredLayer
from gemm_jit.torch._experts._forward import names_of_projections, sizes_of
from gemm_jit.torch._experts._layer import has_interface

PlaceOf: TypeAlias = Callable[[str], tuple[str | None, bool]]

_PROJECTIONS = ("gate_up_proj", "gate_proj", "up_proj", "down_proj")
_OTHER_NAMES = {"w1": "gate_proj", "w3": "up_proj", "w2": "down_proj"}
_OF_ONE_EXPERT = re.compile(r".*\.(\d+)\.(\w+)")
_KINDS = ("Linear", "Module")  # as which schemes name an expert's layers


class StoredExperts:
    """What a checkpoint holds of one module of experts."""

    def __init__(self, name: str, module: Any, dtype: torch.dtype) -> None:
        self.name, self.module, self.dtype = name, module, dtype
        self.count = len(module.down_proj)
        self.sizes = {each: sizes_of(module, each)[1:] for each in names_of_projections(module)}
        self.projections: dict[str, dict[int, StoredLayer]] = defaultdict(dict)

    @property
    def layers(self) -> list[StoredLayer]:
        return [layer for each in self.projections.values() for layer in each.values()]

    def add(self, projection: str, expert: int, stem: str, entries: dict[str, Entry]) -> None:
        is_half = self.module.has_gate and projection in ("gate_proj", "up_proj")
        if is_half and (self.module.has_bias or not self.module.is_concatenated):
            raise UnsupportedError(f"{stem} is quantised, but its model interleaves gates and ups, or has biases")
        if not is_half and projection not in self.sizes:
            raise UnsupportedError(f"{stem} is quantised, and gemm-jit does not know which part of an expert it is")
        if expert >= self.count:
            raise InvalidArgumentError(f"the checkpoint has {stem}, but the model has only {self.count} experts")
        n, k = self.sizes["gate_up_proj" if is_half else projection]
        name = f"{self.name}.{expert}.{projection}"
        self.projections[projection][expert] = StoredLayer(
            stem, name, _KINDS, n // 2 if is_half else n, k, entries, self.dtype
        )

    def add_all(self, projection: str, stem: str, entries: dict[str, Entry]) -> None:
        """Of tensors that have a first dimension for the experts."""
        for entry in entries.values():
            if entry.shape[:1] != (self.count,):
                raise InvalidArgumentError(
                    f"{entry.key} has the shape {entry.shape}, but there are {self.count} experts"
                )
        for expert in range(self.count):
            planes = {suffix: each._replace(shape=each.shape[1:], expert=expert) for suffix, each in entries.items()}
            self.add(projection, expert, stem, planes)

    def check_whole(self) -> None:
        is_split = self.module.has_gate and "gate_up_proj" not in self.projections
        for projection in _PROJECTIONS[1:] if is_split else self.sizes:
            if missing := set(range(self.count)) - self.projections[projection].keys():
                raise UnsupportedError(
                    f"{self.name} has quantised experts, but the {projection} of expert {min(missing)} is missing or "
                    "is not quantised"
                )


class ExpertsFinder:
    """Each method takes the tensors that share a stem, and says whether they are of quantised experts."""

    def __init__(self, model: Any, place_of: PlaceOf, dtype: torch.dtype) -> None:
        self._model, self._place_of = model, place_of
        self._dtype = dtype
        self.found: dict[str, StoredExperts] = {}

    def _owner_of(self, key: str) -> StoredExperts | None:
        """Of the tensor that this one would become, or be a part of."""
        name, _, parameter = (self._place_of(key)[0] or "").rpartition(".")
        if parameter not in _PROJECTIONS or not has_interface(module := self._model.get_submodule(name)):
            return None
        if name not in self.found:
            self.found[name] = StoredExperts(name, module, self._dtype)
        return self.found[name]

    def takes_one_expert(self, stem: str, entries: dict[str, Entry]) -> bool:
        """As in `experts.3.up_proj.weight`. The caller knows that it is quantised."""
        if not ((match := _OF_ONE_EXPERT.fullmatch(stem)) and (owner := self._owner_of(f"{stem}.weight"))):
            return False
        owner.add(_OTHER_NAMES.get(match[2], match[2]), int(match[1]), stem, entries)
        return True

    def takes_stack(self, stem: str, entries: dict[str, Entry]) -> bool:
        """As in `experts.up_proj.weight`, which is how they are saved."""
        parent, _, projection = stem.rpartition(".")
        if projection not in _PROJECTIONS or "weight" not in entries or entries["weight"].dtype in FLOATS:
            return False
        if owner := self._owner_of(f"{parent}.down_proj"):
            owner.add_all(projection, stem, entries)
        return owner is not None

    def takes_parameters(self, stem: str, entries: dict[str, Entry]) -> bool:
        """As in `experts.down_proj_blocks`, which a reader sees as `weight_blocks`. Biases are left to transformers."""
        if not (owner := self._owner_of(f"{stem}.down_proj")):
            return False
        for projection in owner.sizes:
            own = {
                "weight" + suffix.removeprefix(projection): entry
                for suffix, entry in entries.items()
                if suffix.startswith(projection) and suffix != f"{projection}_bias"
            }
            if "weight" in own and owner.module.is_transposed:
                raise UnsupportedError(f"{stem}.{projection} is quantised, but is stored as k x n")
            owner.add_all(projection, f"{stem}.{projection}", own)
        return True
