"""The result of `pmr.fit`."""

from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..models.block import chunks
from ..models.model import Model
from ..models.problem import Problem
from ..models.sparse_anova import AnovaBlock
from ..tables.errors import InputError, check_fraction, unknown
from . import display, effects, prediction
from .diagnostics import Diagnostics, diagnose
from .explicit_terms import ExplicitTerms
from .relevance import Grouping, Shares, ranking
from .summaries import CI_PROB, summarise

if TYPE_CHECKING:
    import pymc as pm


class Fit:
    """A posterior, and the answers that it gives.

    Attributes
    ----------
    model
        The specification, with every option that was unset filled in.
    method
        The name of the inference method.
    idata
        The draws, as an ArviZ DataTree. Its posterior has `input_share` and `term_share`.
    """

    def __init__(
        self, model: Model, method: str, problem: Problem, idata: xr.DataTree, notes: list[str]
    ) -> None:
        self.model, self.method, self.idata = model, method, idata
        self._problem, self._table, self._notes = problem, problem.table, notes
        self._draws = flatten(idata)
        self._shares = self._shares_over(None)
        posterior = idata["posterior"]
        shape = (posterior.sizes["chain"], posterior.sizes["draw"], -1)
        for dim, share in (("input", self._shares.by_input), ("term", self._shares.by_term)):
            posterior[f"{dim}_share"] = xr.Variable(("chain", "draw", dim), share.reshape(shape))
        self._diagnostics = diagnose(problem, idata)
        idata.attrs["verdict"] = self._diagnostics.verdict

    @property
    def notes(self) -> list[str]:
        """What was dropped or chosen, and why."""
        return self._notes + ([] if self._diagnostics.ok else [self._diagnostics.verdict])

    @cached_property
    def pymc_model(self) -> "pm.Model":
        """The generative model that `idata` is a posterior of."""
        return self._problem.joint()

    def diagnostics(self) -> Diagnostics:
        """Whether the fit has converged: `.ok`, `.problems` and `.table`."""
        return self._diagnostics

    def relevance(
        self,
        by: Grouping = "input",
        *,
        over: pd.DataFrame | None = None,
        threshold: float = 0.005,
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """Shares of the target's variance, most relevant first.

        Parameters
        ----------
        by
            "input", "term", or a dictionary from a label to the inputs to take together.
        over
            Rows to take the variances over, in place of the fitted ones.
        threshold
            `prob` is the probability of moving more than this part of the target's variance.
        ci_prob
            The mass of the equal-tailed intervals of the share and of its rank.
        """
        check_fraction("ci_prob", ci_prob)
        check_fraction("threshold", threshold)
        shares = self._shares if over is None else self._shares_over(over)
        labels, values, variances = shares.measured(by)
        prob = (variances > threshold).mean(axis=0)
        chains = self.idata["posterior"].sizes["chain"]
        return self._marked(ranking(labels, values, prob, chains, ci_prob))

    def effect(self, term: str | Sequence[str], *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """A main effect such as "weight", or an interaction such as "weight:year", on a grid.

        Values are in the target's units, as departures from the average. An interaction is what
        its inputs do together beyond their main effects.
        """
        check_fraction("ci_prob", ci_prob)
        inputs = effects.term_inputs(term, self._table.names)
        points, table = effects.grid(self._table, inputs)
        split, ordered = self._shares.split, tuple(sorted(inputs))
        if ordered not in split.terms:
            raise unknown("term", term, self._problem.block.coords["term"])
        parts = chunks(len(points), len(self._draws["noise_sd"]))
        summaries = [summarise(split.effect(ordered, points[part]), ci_prob) for part in parts]
        return self._marked(
            table.join(self._problem.scale * pd.concat(summaries, ignore_index=True))
        )

    def predict(self, new: pd.DataFrame, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """The mean, sd and interval of a new observation at each row, noise included."""
        check_fraction("ci_prob", ci_prob)
        table = prediction.predict(self._problem, self._draws, self._table.encode(new), ci_prob)
        return self._marked(table.set_axis(new.index))

    def log_density(self, new: pd.DataFrame) -> pd.Series:
        """The log predictive density of each row's target. NaN where the target is missing."""
        values, target = self._table.encode(new), self._table.target_of(new)
        density = prediction.log_density(self._problem, self._draws, values, target)
        name = "log_density" if self._diagnostics.ok else f"log_density ({display.UNCONVERGED})"
        return pd.Series(density, index=new.index, name=name)

    def _shares_over(self, frame: pd.DataFrame | None) -> Shares:
        block = self._problem.block
        assert isinstance(block, AnovaBlock)
        values = self._table.values if frame is None else self._table.encode(frame)
        if len(values) < 2:
            raise InputError("Shares are parts of a variance, so over= needs at least two rows.")
        gram = self._problem.moments.gram if frame is None and not block.anchored else None
        split = ExplicitTerms(block, self._draws, values, gram)
        return Shares(
            split, self._problem.likelihood.noise_variance(self._draws), self._table.names
        )

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put the warning in a table's corner, where it shows as text and as HTML."""
        return table if self._diagnostics.ok else table.rename_axis(columns=display.UNCONVERGED)

    @cached_property
    def _overview(self) -> display.Overview:
        explained = np.mean(self._shares.by_input.sum(axis=1))
        heading = (
            f"{type(self.model).__name__} fit of {self._table.target_name} by {self.method}: "
            f"{self._table.rows} rows, {explained:.0%} of the variance explained"
        )
        tables = self.relevance(), self.relevance(by="term")
        return display.Overview(heading, self._diagnostics, *tables, self._notes)

    def __repr__(self) -> str:
        return self._overview.text()

    def _repr_html_(self) -> str:
        return self._overview.html()
