"""The tensors of safetensors files, read one at a time."""

import json
from collections.abc import Callable, Collection, Iterable
from math import prod
from pathlib import Path
from typing import Any, NamedTuple

import torch
from safetensors import safe_open
from torch import Tensor

from gemm_jit._errors import InvalidArgumentError, UnsupportedError

FLOATS = ("F16", "BF16", "F32", "F64")

_LENGTH_BYTES = 8


class Entry(NamedTuple):
    file: str
    key: str
    dtype: str  # as safetensors names it
    shape: tuple[int, ...]
    expert: int | None = None  # it is that plane of the tensor, and has its shape

    @property
    def size(self) -> int:
        """In bytes. The first number in a type's name is its width."""
        bits = "".join(filter(str.isdigit, self.dtype.partition("_")[0])) or "8"
        return prod(self.shape) * int(bits) // 8


def open_file(file: str) -> Any:
    return safe_open(file, "pt")


def entries_of(files: Iterable[str]) -> dict[str, Entry]:
    entries: dict[str, Entry] = {}
    for file in files:
        with open_file(file) as opened:
            for key in opened.keys():
                if key in entries:
                    raise InvalidArgumentError(f"{key} is both in {entries[key].file} and in {file}")
                part = opened.get_slice(key)
                entries[key] = Entry(file, key, part.get_dtype(), tuple(part.get_shape()))
    return entries


def check_whole(file: Path) -> None:
    """safetensors refuses a damaged file without naming it, or the tensor."""
    size = file.stat().st_size
    with file.open("rb") as opened:
        length = int.from_bytes(opened.read(_LENGTH_BYTES), "little")
        try:
            header = json.loads(opened.read(length) if length <= size else b"")
            ends = sorted((each["data_offsets"][1], key) for key, each in header.items() if key != "__metadata__")
        except (ValueError, LookupError, TypeError, AttributeError):
            raise InvalidArgumentError(
                f"{file} has no whole safetensors header in its {size} bytes: is it cut short, or a Git LFS pointer?"
            ) from None
    if cut := [key for end, key in ends if _LENGTH_BYTES + length + end > size]:
        raise InvalidArgumentError(f"{file} is cut short, in {cut[0]}: fetch it again")


class StoredLayer:
    """What a checkpoint holds of one linear layer, of n outputs and k inputs, for a reader to take."""

    def __init__(
        self,
        stem: str,
        name: str,
        kinds: Collection[str],
        n: int,
        k: int,
        entries: dict[str, Entry],
        dtype: torch.dtype,
    ) -> None:
        self.stem = stem  # its name in the files
        self.name = name  # and in the model
        self.kinds = kinds  # the names of its class and of that class's bases
        self.n, self.k = n, k
        self.entries = entries  # by their names after the stem
        self.dtype = dtype  # of the inputs to pack for
        self.device = torch.device("cpu")
        self.open: Callable[[str], Any] = open_file  # anew each time, so that the pages that were read are given up
        self._unread = set(entries)

    def __contains__(self, suffix: str) -> bool:
        return suffix in self.entries

    def spelling(self, *suffixes: str) -> str:
        """Which of a tensor's names is used here."""
        return next((suffix for suffix in suffixes if suffix in self), suffixes[0])

    def read(self, suffix: str, dtypes: Collection[str], *shapes: tuple[int, ...]) -> Tensor:
        """A copy on the layer's device. It must have one of the types, and one of the shapes if any are given."""
        if (entry := self.entries.get(suffix)) is None:
            raise InvalidArgumentError(f"the checkpoint has no {self.stem}.{suffix}")
        key = entry.key if entry.expert is None else f"{entry.key}[{entry.expert}]"
        if entry.dtype not in dtypes:
            raise InvalidArgumentError(f"{key} is {entry.dtype}: in this scheme it must be {' or '.join(dtypes)}")
        if shapes and entry.shape not in shapes:
            raise InvalidArgumentError(
                f"{key} has the shape {entry.shape}: in a layer of {self.n} x {self.k} it must be "
                f"{' or '.join(map(str, shapes))}"
            )
        self._unread.discard(suffix)
        opened = self.open(entry.file)
        tensor: Tensor = opened.get_tensor(key) if entry.expert is None else opened.get_slice(entry.key)[entry.expert]
        return tensor.to(self.device, copy=True)

    def scalar(self, suffix: str) -> Tensor:
        return self.read(suffix, FLOATS, (), (1,), (1, 1)).float().reshape(())

    def groups(self, group_size: int) -> int:
        """Of each channel. Checkpoints say -1 for one group of all of k."""
        return -(-self.k // group_size) if group_size > 0 else 1

    def discard(self, *suffixes: str) -> None:
        self._unread -= {*suffixes}

    def check_all_read(self) -> None:
        if self._unread:
            raise UnsupportedError(
                f"the checkpoint has {self.entries[min(self._unread)].key}, which is no part of the scheme that gemm-jit reads"
            )
