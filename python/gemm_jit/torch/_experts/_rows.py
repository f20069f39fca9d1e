"""Moves values between tokens, slots and the rows that lie between the two products."""

import torch
from torch import Tensor


def sorted_slots(ids: Tensor, experts: int) -> tuple[Tensor, Tensor]:
    """`order` and `ends`, as the library sorts: by expert and then by slot, with ids out of range last."""
    keys, order = (ids.flatten().clamp(-1, experts).int() % (experts + 1)).sort(stable=True)
    each = torch.arange(experts, dtype=keys.dtype, device=ids.device)
    return order, torch.searchsorted(keys, each, right=True, out_int32=True)


def is_used(ids: Tensor, experts: int) -> Tensor:
    return (ids >= 0) & (ids < experts)


def rows_of_tokens(tokens: Tensor, ids: Tensor, order: Tensor) -> Tensor:
    return tokens.index_select(0, order // ids.shape[1])


def by_slots(rows: Tensor, order: Tensor) -> Tensor:
    return torch.empty_like(rows).index_copy(0, order, rows)


def unused_rows(count: int, ends: Tensor) -> Tensor:
    """A column that is true beyond the last expert's end."""
    return (torch.arange(count, device=ends.device) >= ends[-1])[:, None]


def of_each_rows_expert(table: Tensor, ids: Tensor, order: Tensor) -> Tensor:
    return table.index_select(0, ids.flatten()[order].clamp(0, table.shape[0] - 1))
