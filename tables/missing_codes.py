"""Numbers such as -999 that stand for a missing value."""

import re
from collections.abc import Iterable, Mapping
from itertools import product, takewhile
from numbers import Real

import numpy as np
import pandas as pd

from .columns import tidy
from .errors import InputError

type Codes = Mapping[str, tuple[float, ...]]  # by column

# All nines, -1, or round negative hundreds. A -5 or a -20 is more often one of a design's settings.
_CODE = re.compile(r"-?9+(\.9+)?|-1|-[1-9]00+")


def codes_in(frame: pd.DataFrame, names: Iterable[str], given: Iterable[float] | None) -> Codes:
    """Those that are `given` hold for every column. With none given, each column's own are found."""
    if given is None:
        found = {name: _found(frame[name]) for name in names}
        return {name: codes for name, codes in found.items() if codes}
    codes = tuple(given) if pd.api.types.is_list_like(given) else (given,)
    if not all(isinstance(code, Real) and not isinstance(code, bool) for code in codes):
        raise InputError(
            f"missing must list numbers, such as [-999], or be empty. It is {given!r}."
        )
    return dict.fromkeys(names, tuple(map(float, codes))) if codes else {}  # type: ignore[arg-type]


def blanked(frame: pd.DataFrame, codes: Codes) -> pd.DataFrame:
    flags = {
        name: _is_code(frame[name], own) for name, own in codes.items() if name in frame.columns
    }
    return frame.assign(**{name: frame[name].mask(own) for name, own in flags.items() if own.any()})


def code_notes(frame: pd.DataFrame, codes: Codes) -> list[str]:
    return [
        f"{name} is {' or '.join(f'{code:g}' for code in own)} in {_is_code(frame[name], own).sum()} rows, "
        "far from its other values. That is read as a code for missing; missing=[] keeps it as a number."
        for name, own in codes.items()
    ]


def _numbers(cells: pd.Series) -> np.ndarray:
    if cells.dtype.kind not in "iufO" or isinstance(cells.dtype, pd.CategoricalDtype):
        return np.full(len(cells), np.nan)
    if cells.dtype.kind == "O":
        cells = pd.to_numeric(tidy(cells).astype(str), errors="coerce")
    return cells.to_numpy(dtype=float, na_value=np.nan)


def _is_code(cells: pd.Series, codes: tuple[float, ...]) -> np.ndarray:
    return np.isclose(_numbers(cells)[:, None], codes, rtol=1e-7, atol=0).any(axis=1)


def _looks_like_a_code(value: float) -> bool:
    return bool(_CODE.fullmatch(f"{value:.7g}"))  # to the digits that single precision keeps


def _found(cells: pd.Series) -> tuple[float, ...]:
    """Repeated values of that form, at either end, that lie further from the rest than the rest's range."""
    values = _numbers(cells)
    values = values[np.isfinite(values)]
    if not len(values) or not any(map(_looks_like_a_code, (values.min(), values.max()))):
        return ()
    levels, counts = np.unique(values, return_counts=True)

    def run(places: Iterable[int]) -> int:
        return len(
            list(takewhile(lambda i: counts[i] > 1 and _looks_like_a_code(levels[i]), places))
        )

    lowest, highest = run(range(len(levels))), run(reversed(range(len(levels))))
    for below, above in sorted(
        product(range(lowest + 1), range(highest + 1)), key=sum, reverse=True
    ):
        rest = levels[below : len(levels) - above]
        codes = np.r_[levels[:below], levels[len(levels) - above :]]
        if len(rest) > 1 and (np.maximum(rest[0] - codes, codes - rest[-1]) > np.ptp(rest)).all():
            return tuple(codes.tolist())
    return ()
