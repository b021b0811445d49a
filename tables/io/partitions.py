"""A table that need not fit in memory: a Dask DataFrame, or a Parquet data set read through Dask."""

import os
from collections.abc import Callable
from operator import add
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..columns import MAX_LEVELS
from ..errors import InputError
from .typed_formats import is_parquet

SAMPLED_ROWS = 100_000


def partitioned(data: Any) -> Partitions | None:
    if hasattr(data, "npartitions"):
        return Partitions(data)
    if not isinstance(data, str | os.PathLike):
        return None
    if not is_parquet(path := Path(data).expanduser()):
        return None
    try:
        import dask.dataframe as dd
    except ImportError:
        raise InputError(
            "Fitting a Parquet data set where it lies needs the dask extra. Install pymc-relevance[dask], "
            "or load the table with pmr.read_table."
        ) from None
    try:
        return Partitions(dd.read_parquet(path))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {os.fspath(data)} as Parquet: {error}") from error


class Partitions:
    """Work runs on whichever Dask scheduler is current, which reruns what a lost worker held."""

    def __init__(self, frame: Any) -> None:
        self.parts = frame.to_delayed()

    def sample(self) -> tuple[pd.DataFrame, bool]:
        """Random rows, and with them each column's extremes, levels and gaps; and whether that is all."""
        from dask import compute, delayed

        lengths = np.array(compute(*(delayed(len)(part) for part in self.parts)))
        if (total := lengths.sum()) <= SAMPLED_ROWS:
            return pd.concat(compute(*self.parts)), True
        chosen, starts = (
            np.random.default_rng(0).choice(total, SAMPLED_ROWS, replace=False),
            lengths.cumsum() - lengths,
        )
        pieces = compute(
            *(
                delayed(_rows_of)(
                    part, np.sort(chosen[(start <= chosen) & (chosen < start + length)] - start)
                )
                for part, start, length in zip(self.parts, starts, lengths, strict=True)
            )
        )
        sampled, extremes = (pd.concat(own) for own in zip(*pieces, strict=True))
        return pd.concat([sampled, extremes.iloc[_witnesses(extremes)]]), False

    def total(self, work: Callable[[pd.DataFrame], tuple[Any, ...]]) -> tuple[Any, ...]:
        """The sum of `work` over the partitions, entry by entry, in a fixed order."""
        from dask import delayed

        shipped = delayed(_Work(work), traverse=False)
        sums = [delayed(_Work.__call__)(shipped, part) for part in self.parts]
        while len(sums) > 1:
            pairs = zip(sums[::2], sums[1::2], strict=False)
            sums = [delayed(_added)(*pair) for pair in pairs] + sums[len(sums) // 2 * 2 :]
        return tuple(sums[0].compute())


class _Work:
    """Wrapped, so that Dask sends it once as data, and does not look inside it."""

    def __init__(self, work: Callable[[pd.DataFrame], tuple[Any, ...]]) -> None:
        self.work = work

    def __call__(self, part: pd.DataFrame) -> tuple[Any, ...]:
        return self.work(part)


def _added(first: tuple[Any, ...], second: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(map(add, first, second, strict=True))


def _rows_of(part: pd.DataFrame, rows: np.ndarray) -> tuple[pd.DataFrame, pd.DataFrame]:
    return part.iloc[rows], part.iloc[np.setdiff1d(_witnesses(part), rows)]


def _witnesses(frame: pd.DataFrame) -> np.ndarray:
    rows: set[int] = set()
    for _, cells in frame.reset_index(drop=True).items():
        rows.update(cells.index[cells.isna()][:1])
        present = cells.dropna()
        if len(present) and (present.dtype.kind in "iufmM"):
            rows.update(present.index[np.array([present.argmin(), present.argmax()])])
        else:
            rows.update(present.drop_duplicates().index[: MAX_LEVELS + 1])
    return np.array(sorted(rows), dtype=int)
