"""Whether a fit has converged, judged on what its reader sees: shares, noise and fitted values."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.convergence import convergence
from ..inference.results import flatten
from ..inference.settings import MIN_ESS, THRESHOLD
from ..models.algebra.chunks import Draws
from ..models.core.problem import Problem
from ..tables.errors import listing
from .summaries import SURE

MAX_R_HAT = 1.01
# Among hundreds of R-hats, one in a hundred may pass that by chance, up to this.
_STRAY_R_HAT, _FOR_EACH_STRAY = 1.02, 100
# The part of the draws that may diverge before it is more than a stray one.
MAX_DIVERGING = 0.001
MAX_PARETO_K = 0.7
_ROUGH_R_HAT, _ROUGH_ESS = 1.05, 100
_FITTED_ROWS, _MOST_LISTED = 20, 100


class ConvergenceWarning(UserWarning):
    """A fit has not converged, so its numbers should not be relied on."""


@dataclass(frozen=True, eq=False, repr=False)
class Diagnostics:
    """`problems` are sentences, each with its remedy. `table` has a row for each quantity checked.

    `hyperparameters` has the same for the priors' and the noise's own variables. Slow mixing of those
    is reported, but does not fail a fit whose results have converged.
    """

    problems: list[str]
    table: pd.DataFrame
    divergences: int = 0
    approximate: bool = False
    pareto_k: float = np.nan
    sampled: bool = True
    hyperparameters: pd.DataFrame = field(
        default_factory=lambda: convergence(np.empty((0, 1)), None)
    )

    @property
    def ok(self) -> bool:
        """For an approximation this says that its optimiser converged, not that it is close."""
        return not self.problems

    @property
    def label(self) -> str | None:
        """What to stamp on every result."""
        return "NOT CONVERGED" if self.problems else "approximate" if self.approximate else None

    @property
    def mark(self) -> str | None:
        """That, for the corner of a table or a plot, where one word would pass for a heading."""
        return "(approximate results)" if self.approximate and self.ok else self.label

    @property
    def unmixed(self) -> list[str]:
        """The hyperparameters whose own draws should not be relied on."""
        own = self.hyperparameters
        return list(own.index[(own["r_hat"] > _ROUGH_R_HAT) | (own["ess_bulk"] < _ROUGH_ESS)])

    @property
    def verdict(self) -> str:
        if self.problems:
            return f"{self.label}: do not rely on these numbers. " + " ".join(self.problems)
        if not self.sampled:
            return f"Approximate: the optimiser converged. {self._closeness}"
        r_hat, ess = self.table["r_hat"].max(), self.table["ess_bulk"].min()
        checks = f"R-hat at most {r_hat:.3f}, bulk ESS at least {ess:.0f}."
        if self.unmixed:
            checks += f" These hyperparameters have not mixed: {listing(self.unmixed, 3)}."
        if self.approximate:
            return f"Converged, on a Gaussian approximation to the likelihood: {checks}"
        return f"Converged: {checks}"

    @property
    def _closeness(self) -> str:
        remedy = "method='nuts' is the check."
        if np.isnan(self.pareto_k):
            return f"Nothing measures how close it is to the posterior; {remedy}"
        if self.pareto_k > MAX_PARETO_K:
            too_high = f"Pareto k is {self.pareto_k:.2f}, above {MAX_PARETO_K}"
            return f"{too_high}, so intervals may be too narrow; {remedy}"
        return f"Pareto k is {self.pareto_k:.2f}, so it is near the posterior around the mode it found."

    def __repr__(self) -> str:
        return self.verdict


def _may_matter(share: np.ndarray, chains: int) -> bool:
    """Unless it is negligible in every chain."""
    return bool((share.reshape(chains, -1) > THRESHOLD).mean(axis=1).max() >= 1 - SURE)


def diagnose(problem: Problem, idata: xr.DataTree) -> Diagnostics:
    posterior, draws = idata["posterior"], flatten(idata)
    chains, count = posterior.sizes["chain"], len(draws["noise_sd"])
    watched = {"noise_sd": draws["noise_sd"]}
    for name, dim in (("input_share", "input"), ("term_share", "term")):
        for label, share in (
            zip(problem.block.coords[dim], draws[name].T, strict=True) if name in draws else ()
        ):
            if dim == "input" or _may_matter(share, chains):
                watched[f"{name}[{label}]"] = share
    rows = np.unique(np.linspace(0, problem.table.rows - 1, _FITTED_ROWS).astype(int))
    fitted = problem.block.evaluate(draws, problem.table.values[rows])
    watched.update(zip([f"fitted[{row}]" for row in rows], fitted, strict=True))
    values = np.stack(list(watched.values()))
    names = pd.Index(watched, name="name")

    problems = []
    if "interrupted" in idata.attrs:
        problems.append(f"Sampling was interrupted after {count} draws. Run it to the end.")
    if not np.isfinite(values).all():
        problems.append("Some draws are not finite. Try narrower priors, or another method.")
    if idata.attrs.get("surrogate") == "unconverged":
        problems.append(
            "The Gaussian approximation to the likelihood did not converge. Try another seed or model."
        )
    if "approximation" in idata:
        outcome = idata["approximation"]
        if not outcome["converged"].item():
            problems.append(
                "The approximation's optimiser did not converge. Try another seed, or method='nuts'."
            )
        table = convergence(values, None).set_axis(names)
        return Diagnostics(problems, table, 0, True, outcome["pareto_k"].item(), sampled=False)

    table = convergence(values, chains).set_axis(names)
    longer = f"Run longer chains, such as draws={4 * max(posterior.sizes['draw'], 250)}."
    if chains == 1:
        problems.append("One chain cannot show convergence. Use chains=4.")
    r_hat, high = table["r_hat"].max(), (table["r_hat"] > MAX_R_HAT).sum()
    if r_hat > _STRAY_R_HAT or high > table["r_hat"].count() // _FOR_EACH_STRAY:
        problems.append(
            f"The chains disagree: R-hat is {r_hat:.3f} for {table['r_hat'].idxmax()}, above "
            f"{MAX_R_HAT}. {longer}"
        )
    if (ess := table["ess_bulk"].min()) < MIN_ESS:
        problems.append(
            f"There are only {ess:.0f} effective draws of {table['ess_bulk'].idxmin()}, short of "
            f"{MIN_ESS}. {longer}"
        )
    divergences = int(idata["sample_stats"]["diverging"].sum()) if "sample_stats" in idata else 0
    if divergences > max(1, MAX_DIVERGING * count):
        problems.append(
            f"{divergences} of {count} draws diverged, so part of the posterior may be missed. "
            "Tune for longer, or try another method."
        )
    return Diagnostics(
        problems,
        table,
        divergences,
        approximate="surrogate" in idata.attrs,
        hyperparameters=_hyperparameters(posterior, draws),
    )


def _hyperparameters(posterior: Any, draws: Draws) -> pd.DataFrame:
    """Every variable that is one number, or one for each order or each of not too many inputs."""
    watched = {}
    for name, own in posterior.data_vars.items():
        if own.ndim == 2 and name != "noise_sd":
            watched[name] = draws[str(name)]
        elif (
            own.dims[2:] in (("order",), ("input",))
            and own.shape[2] <= _MOST_LISTED
            and name != "input_share"
        ):
            labels = (f"{name}[{label}]" for label in own[own.dims[2]].values)
            watched |= dict(zip(labels, draws[str(name)].T, strict=True))
    values = np.reshape(list(watched.values()), (len(watched), len(draws["noise_sd"])))
    return convergence(values, posterior.sizes["chain"]).set_axis(pd.Index(watched, name="name"))
