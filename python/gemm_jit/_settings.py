"""What holds for all of a process's devices."""

import os
from collections.abc import Sequence
from typing import Literal, NamedTuple, TypeAlias

from gemm_jit import _native
from gemm_jit._errors import choose

_Path: TypeAlias = str | os.PathLike[str]
_MODES = {"tune": 1, "predict": 2, "frozen": 3}


def configure(
    *,
    mode: Literal["tune", "predict", "frozen"] | None = None,
    budget: float | None = None,
    total_budget: float | None = None,
    database: _Path | None = None,
    tables: _Path | Sequence[_Path] | None = None,
    templates: _Path | None = None,
    threads: int | None = None,
) -> None:
    """Sets all the options for later calls. One that is left out takes its environment variable, or the default.

    Call it at the start of a program: kernels that are loaded stay in memory, but are looked up afresh.
    """
    table_list = [tables] if isinstance(tables, str | os.PathLike) else tables or []
    _native.configure(
        0 if mode is None else choose("mode", mode, _MODES),
        threads or 0,
        budget or 0.0,
        total_budget or 0.0,
        os.fspath(database) if database else None,
        ":".join(os.fspath(table) for table in table_list) or None,
        os.fspath(templates) if templates else None,
    )


class Stats(NamedTuple):
    """Counts over all devices, since the last `configure`."""

    cache_hits: int  # calls served by a kernel that was loaded already
    database_hits: int
    tunings: int
    compiles: int
    misses: int  # problems that had no winner and were not tuned


def stats() -> Stats:
    return Stats(*_native.stats())
