"""Fits of one table side by side: how well each predicts, and where their rankings differ."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ...tables.errors import InputError
from ...tables.table import Table
from ..display import Display, Page
from ..fit import Fit
from ..predictive.loo import by_group

_NEGLIGIBLE = 0.01  # a gap in shares


@dataclass(frozen=True, eq=False, repr=False)
class Comparison(Display):
    """`loo` is ArviZ's table, best first. `shares` and `ranks` have a row for each input and a
    column for each fit. `disagreements` are sentences."""

    loo: pd.DataFrame
    shares: pd.DataFrame
    ranks: pd.DataFrame
    disagreements: list[str]

    def page(self) -> Page:
        both = self.shares.map("{:z.3f}".format) + self.ranks.map(" ({:.0f})".format)
        shown = ["rank", "elpd", "se", "elpd_diff", "dse", "weight", "unreliable_rows", "status"]
        sections = [
            ("Leave-one-out log predictive density", self.loo[shown].round(2).astype(str)),
            ("Share of the variance (rank)", both.where(self.shares.notna(), "")),
        ]
        verdict = "The rankings agree, within their intervals."
        if self.disagreements:
            verdict = "The fits disagree, so the choice of model matters here."
        return Page(
            f"{len(self.loo)} fits compared",
            verdict,
            not self.disagreements,
            sections,
            self.disagreements,
        )


def compare(fits: Mapping[str, Fit]) -> Comparison:
    """Compare fits of the same rows and target, such as {"anova": fit, "gp": other}."""
    import arviz as az

    if (
        not isinstance(fits, Mapping)
        or len(fits) < 2
        or not all(isinstance(f, Fit) for f in fits.values())
    ):
        raise InputError("compare needs a dictionary of two or more fits, by name.")
    (first_name, first), *others = fits.items()
    for name, other in others:
        if difference := _difference(first.table, other.table):
            raise InputError(
                f"{first_name!r} and {name!r} cannot be compared: they have {difference}."
            )

    scores = {name: fit.loo() for name, fit in fits.items()}
    loo = az.compare(
        {name: _of_groups(own, first.table) for name, own in scores.items()}, round_to="none"
    ).assign(
        unreliable_rows=pd.Series(
            {n: int((s.pareto_k > s.good_k).sum()) for n, s in scores.items()}
        ),
        status=pd.Series({n: fit.diagnostics().label or "converged" for n, fit in fits.items()}),
    )
    rankings = {name: fits[name].relevance() for name in loo.index}
    shares = pd.concat({name: table["mean"] for name, table in rankings.items()}, axis=1)
    ranks = shares.rank(ascending=False, method="min")
    return Comparison(loo, shares, ranks, _disagreements(fits, rankings))


def _of_groups(score: Any, table: Table) -> Any:
    """With a group as each observation, so that differences get their right standard errors."""
    if not table.is_dependent:
        return score
    k = xr.DataArray(
        pd.Series(score.pareto_k.values).groupby(table.group_codes).max().to_numpy(), dims="row"
    )
    return replace(score, elpd_i=by_group(score.elpd_i, table), pareto_k=k, n_data_points=k.size)


def _difference(first: Table, second: Table) -> str | None:
    if first.target_name != second.target_name:
        return f"different targets, {first.target_name!r} and {second.target_name!r}"
    if first.rows != second.rows:
        return f"different rows, {first.rows} and {second.rows} of them"
    shared = [(i, second.inputs.index(c)) for i, c in enumerate(first.inputs) if c in second.inputs]
    same_labels = first.index.map(str).equals(second.index.map(str))
    same_inputs = all(
        np.array_equal(first.values[:, i], second.values[:, j], True) for i, j in shared
    )
    if not (same_labels or (shared and same_inputs)):
        return "different rows, or the same ones in another order"
    if not np.array_equal(first.encoded_target, second.encoded_target):
        return "different values of the target, or different rows"
    if not np.allclose(first.row_weight, second.row_weight):
        return "different weights"
    if first.censoring and second.censoring and not np.array_equal(first.censored, second.censored):  # type: ignore[arg-type]
        return "different censoring, so one has densities where the other has probabilities"
    masses = [own.scale.is_mass(own.target, own.censored) for own in (first, second)]
    if not np.array_equal(masses[0], masses[1]):
        return (
            "different kinds of likelihood, censoring or bounds: one gives probabilities where the other "
            "gives densities. Name a likelihood of one kind, and the same bounds, for both"
        )
    if not np.array_equal(first.group_codes, second.group_codes):
        return (
            "different groups or blocks of time, so they leave out different rows. Give both the same "
            "groups= and time="
        )
    return None


def _disagreements(fits: Mapping[str, Fit], rankings: dict[str, pd.DataFrame]) -> list[str]:
    sentences = []
    if len({fit.table.link for fit in fits.values()}) > 1:
        scales = ", ".join(f"{name} ({fit.table.link})" for name, fit in fits.items())
        sentences.append(f"Shares are on different scales of the target: {scales}.")
    for (one, first), (other, second) in combinations(rankings.items(), 2):
        gap = np.maximum(first["lower"] - second["upper"], second["lower"] - first["upper"])
        apart = (gap > 0) & ((first["mean"] - second["mean"]).abs() > _NEGLIGIBLE)
        sentences += [
            f"{name} has a share of {first['mean'][name]:z.2f} in {one} and {second['mean'][name]:z.2f} "
            f"in {other}, with intervals that do not overlap."
            for name in pd.Series(gap).index[apart]
        ]
    return sentences
