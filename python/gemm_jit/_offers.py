"""Questions about a product, which multiply nothing. They take the arguments of `_native.multiply`."""

from typing import Any, NamedTuple

from gemm_jit import _native
from gemm_jit._errors import NeedsCopy

_TIERS = (None, "stand-in", "predicted", "tuned")


class Layout(NamedTuple):
    """Stands for an array that need not exist."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]  # in elements
    dtype: str  # as NumPy and PyTorch spell it
    device: tuple[int, int]  # as from __dlpack_device__
    address: int = 0  # only its alignment counts


class Standing(NamedTuple):
    """How far a problem has come."""

    tier: str | None
    gain: float | None  # the vendor library's time over the kernel's
    declined: str | None  # why
    is_settled: bool
    microseconds: float | None


def offer(**fields: Any) -> float | None:
    """The microseconds that our kernel saves, which is 0 if it was not compared, or None if it is declined."""
    try:
        return _native.offer(**fields)
    except NeedsCopy:
        return None


def query(**fields: Any) -> Standing | None:
    """None for a problem that has not been met."""
    try:
        found = _native.query(**fields)
    except NeedsCopy:
        return Standing(None, None, "an operand would first have to be copied", True, None)
    if found is None:
        return None
    tier, gain, declined, is_settled, microseconds = found
    return Standing(_TIERS[tier], gain or None, declined, is_settled, microseconds or None)


def sweep_would_help(**fields: Any) -> bool:
    """Whether `gemm-jit sweep` would try a main loop for it that applications leave out until it has."""
    try:
        return _native.sweep_would_help(**fields)
    except NeedsCopy:
        return False
