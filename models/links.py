"""Which scale each likelihood puts the target on, and the targets that it can take."""

from dataclasses import replace

import numpy as np

from ..tables.errors import InputError
from ..tables.table import Table


def are_counts(target: np.ndarray) -> np.ndarray:
    return (target >= 0) & (target == np.round(target)) & (target < 2**53)


def linked(table: Table, likelihood: str, log_target: bool) -> Table:
    name, target = table.target_name, table.encoded_target
    if likelihood == "bernoulli":
        if not table.outcome.levels:
            raise InputError(
                f"The bernoulli likelihood needs a target of two values, and {name!r} has "
                f"{len(np.unique(target))}. For counts, use 'poisson' or 'negative-binomial'."
            )
        return replace(table, link="logit", robust=False)
    if likelihood in ("poisson", "negative-binomial"):
        _require(table, are_counts(target), f"The {likelihood} likelihood needs counts")
        return replace(table, link="count", robust=False)
    is_log = log_target or likelihood == "lognormal"
    if is_log:
        _require(table, target > 0, "A logarithm needs a positive target")
    return replace(table, link="log" if is_log else "identity", robust=likelihood == "student-t")


def _require(table: Table, allowed: np.ndarray, need: str) -> None:
    if not allowed.all():
        row = int(allowed.argmin())
        raise InputError(
            f"{need}, but {table.target_name!r} is {table.encoded_target[row]:g} in row "
            f"{table.index[row]}. Correct it, or leave the likelihood unset."
        )
