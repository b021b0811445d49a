"""What a posterior of f says on its own: shares, effects, and whether to trust them."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..inference.settings import THRESHOLD, one_blas_thread
from ..models.algebra.chunks import Draws
from ..models.core.model import Model
from ..models.core.problem import Problem
from ..models.likelihoods.likelihood import steadied
from ..tables.errors import InputError, check_fraction, unknown
from ..tables.formula import term_label
from ..tables.frames import Data
from ..tables.vetting import LEAKAGE
from . import display
from .diagnostics import Diagnostics, diagnose
from .predictive.unknown_cells import with_one_filling
from .shares import effects, views
from .shares.collinearity import collinear_sets, collinearity_notes
from .shares.relevance import Grouping, Shares, groups_of, ranking, shares_of
from .shares.remainder import TermsAndRemainder
from .shares.sensitivity import sensitivity, sensitivity_notes
from .summaries import CI_PROB, SURE, pointwise_for, summarise

_BRIEF_DRAWS, _FEW_DRAWS = 500, 100
REMAINDER = "remainder"
FINDINGS = ("matters", "small but real", "negligible", "undetermined")


class Explanation(display.Display):
    """A posterior, and the answers that it gives.

    Attributes
    ----------
    model
        The specification, with every option that was unset filled in.
    method
        The name of the inference method.
    table
        The rows that were fitted, encoded. `table.frame` has their inputs in the user's terms.
    idata
        The draws, as an ArviZ DataTree. Its posterior has `input_share`, and `term_share` if the
        model has terms. An optimiser's path is in the group "approximation".
    """

    def __init__(
        self,
        model: Model,
        problem: Problem,
        idata: xr.DataTree,
        notes: list[str],
        least_variance: float = 0.0,
    ) -> None:
        """`prob` is judged against at least `least_variance`, for an f with no noise beside it."""
        self._least_variance = least_variance
        self.model, self.idata, self.table = model, idata, problem.table
        self.method: str = idata.attrs["method"]
        self._problem, self._choices, self._draws = problem, notes, flatten(idata)
        self._explicit = "term" in problem.block.coords
        posterior = idata["posterior"]
        self._chains = None if "approximation" in idata else posterior.sizes["chain"]
        shape = (posterior.sizes["chain"], posterior.sizes["draw"])
        for dim in ("input", "term") if self._explicit else ("input",):
            if (name := f"{dim}_share") not in posterior:
                share = self._draws[name] = getattr(self._shares, f"by_{dim}")
                posterior[name] = xr.Variable(("chain", "draw", dim), share.reshape(*shape, -1))
        self._diagnostics = diagnose(problem, idata)
        idata.attrs["verdict"] = self._diagnostics.verdict

    @cached_property
    def _shares(self) -> Shares:
        return shares_of(self._problem, self._draws, None)

    @property
    def notes(self) -> list[str]:
        """What was dropped or chosen, and why, with what could mislead most coming first."""
        return self._notes + ([] if self._diagnostics.ok else [self._diagnostics.verdict])

    @cached_property
    def _notes(self) -> list[str]:
        with one_blas_thread():
            return [
                *(note for note in self._choices if LEAKAGE in note),
                *self.failed_checks,
                *(note for note in self._choices if LEAKAGE not in note),
                *collinearity_notes(self.table, self._draws["input_share"], self.stand_ins),
                # An optimiser's Gaussian has the wrong tails for importance weights.
                *(sensitivity_notes(self.sensitivity()) if self._chains else []),
            ]

    @cached_property
    def stand_ins(self) -> list[list[str]]:
        """Sets of inputs that stand in for each other, the largest joint share first."""
        with one_blas_thread():
            sets = collinear_sets(self.table, self._draws["input_share"])
        return [[self.table.names[index] for index in members] for members in sets]

    @property
    def set_aside(self) -> str:
        """A sentence on any rows that count as outliers, and as no part of the variance."""
        return ""

    @property
    def failed_checks(self) -> list[str]:
        return []

    def _noise_sections(self) -> list[display.Section]:
        return []

    def diagnostics(self) -> Diagnostics:
        """Whether the fit has converged: `.ok`, `.problems` and `.table`."""
        return self._diagnostics

    def sensitivity(self) -> pd.DataFrame:
        """How much each input's share depends on the hyperpriors, by power scaling.

        `prior` is ArviZ's measure, and `shift` the slope of the mean share in the priors' power.
        `set_by_prior` is True where the first passes 0.05, and the second passes 0.005 by more than twice
        its Monte Carlo error.
        """
        return self._marked(sensitivity(self.model, self._problem, self._draws))

    @one_blas_thread()
    def relevance(
        self,
        by: Grouping = "input",
        *,
        measure: Literal["share", "hyperparameter"] = "share",
        over: Data = None,
        threshold: float = THRESHOLD,
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """Shares of the target's variance, most relevant first.

        Parameters
        ----------
        by
            "input", "term", or a dictionary from a label to the inputs to take together.
        measure
            "hyperparameter" ranks by ARD or ANOVA weight, as the thesis does. That is no effect size.
        over
            Rows to take the variances over, in place of the fitted ones.
        threshold
            `prob` is the probability of moving more than this part of the target's variance.
        ci_prob
            The mass of the equal-tailed intervals of the share and of its rank.
        """
        check_fraction("ci_prob", ci_prob)
        check_fraction("threshold", threshold)
        if measure not in ("share", "hyperparameter"):
            raise unknown("measure", measure, ["share", "hyperparameter"])
        by_input, brief = (
            (self._draws["input_share"], self._brief_shares)
            if over is None
            else self._shares_over(over)
        )
        names, bar = self.table.names, threshold * np.maximum(brief.total, self._least_variance)
        if by == "term":
            if measure == "hyperparameter" and not self._explicit:
                raise InputError("This model has a hyperparameter for each input, not each term.")
            labels = [term_label([names[i] for i in term], names) for term in brief.split.terms]
            block: Any = self._problem.block
            values = brief.by_term if measure == "share" else block.term_variance(self._draws)
            prob = brief.term_prob(bar)
            if isinstance(split := brief.split, TermsAndRemainder):
                labels.append(REMAINDER + " (of f)" * (REMAINDER in labels))
                share, variance = (
                    split.remainder_part / brief.total,
                    self._draws["remainder_variance"],
                )
                values = np.column_stack([values, share if measure == "share" else variance])
                prob = np.append(prob, np.mean(split.remainder_variance > bar))
        else:
            groups = groups_of(by, names)
            each = (
                by_input if measure == "share" else self._problem.block.hyperparameter(self._draws)
            )
            labels = list(groups)
            values = np.column_stack([each[:, members].sum(axis=1) for members in groups.values()])
            prob = np.array([brief.group_prob(members, bar) for members in groups.values()])
        return self._marked(ranking(labels, values, prob, self._chains, ci_prob))

    def findings(self) -> pd.Series:
        """Each input's case in words, most relevant first.

        It "matters" if its `prob` is above 0.9. Failing that it is "small but real" if its effect is as
        surely not zero, "negligible" if its `prob` is under 0.1, and otherwise "undetermined".
        """
        return self._findings.copy()

    @cached_property
    def _findings(self) -> pd.Series:
        brief, prob = self._brief_shares, self.relevance()["prob"]
        # An effect is not zero where it passes the error in the mean of the noise. Only a sum of terms can
        # show that: a network or a kernel fits some noise with every input, and so is never that near zero.
        least = np.maximum(brief.noise_variance, self._least_variance) / self.table.effective_rows
        with one_blas_thread():
            is_real = [
                self._explicit and brief.group_prob([self.table.names.index(n)], least) > SURE
                for n in prob.index
            ]
        cases = np.column_stack([prob > SURE, is_real, prob < 1 - SURE, np.ones(len(prob))])
        return pd.Series(np.array(FINDINGS)[cases.argmax(axis=1)], prob.index, name="finding")

    @one_blas_thread()
    def effect(
        self,
        term: str | Sequence[str],
        *,
        latent: bool = False,
        simultaneous: bool = False,
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """A main effect such as "weight", or an interaction such as "weight:year", on a grid.

        Values are in the target's units, as departures from the average. An interaction is what
        its inputs do together beyond their main effects. Under a link or at a bound they are the
        change from a typical row, and for a time to an event they are time ratios. With `latent` they are
        the term itself, on the link's scale. A `simultaneous` band holds the whole curve at once.
        """
        check_fraction("ci_prob", ci_prob)
        inputs = effects.term_inputs(term, self.table.names)
        points, table = effects.grid(self.table, inputs)
        split, ordered = self._brief_shares.split, tuple(sorted(inputs))
        if self._explicit and ordered not in split.terms:
            raise unknown("term", term, self._problem.block.coords["term"])
        scale, effect = self.table.scale, split.effect(ordered, points)
        if simultaneous:
            ci_prob = pointwise_for(effect, ci_prob)
        if latent or (scale.link == "identity" and not self.table.is_clipped):
            return self._marked(table.join(scale.unit * summarise(effect, ci_prob)))
        steady = steadied(effect, scale.unit) if scale.is_exponential else effect
        summary = summarise(self._in_units(effect), ci_prob, self._in_units(steady))
        return self._marked(table.join(summary))

    def _in_units(self, effect: np.ndarray) -> np.ndarray:
        """Points x draws of a term, as a ratio or as the change from a typical row."""
        if self.effects_are_ratios:
            return np.exp(self.table.scale.unit * effect)
        draws, typical = self._brief_shares.split.draws, self._problem.likelihood.typical
        usual = np.full(effect.shape[1], self._typical)
        return typical(usual + effect, draws) - typical(usual, draws)

    @property
    def effects_are_ratios(self) -> bool:
        return self.table.is_survival and self.table.link == "log"

    @cached_property
    def _typical(self) -> float:
        """About the mean of f over the rows and the draws."""
        rows = self.table.sample_rows(2000)
        f = self._problem.block.at_rows(self._few_draws, rows).mean(axis=1)
        return float(np.average(f, weights=self.table.row_weight[rows]))

    @cached_property
    def _few_draws(self) -> Draws:
        return flatten(self.idata, max(len(self._draws["noise_sd"]) // _FEW_DRAWS, 1))

    def r_squared(self, *, ci_prob: float = CI_PROB) -> pd.Series:
        """The sum of the shares: its mean, sd and interval."""
        return summarise(self._draws["input_share"].sum(axis=1)[None], ci_prob).iloc[0]

    def rank_probabilities(self) -> pd.DataFrame:
        """Inputs x ranks: the probability that each input has each place."""
        return views.rank_probabilities(self.table.names, self._draws["input_share"])

    @property
    def terms(self) -> dict[str, tuple[str, ...]]:
        """The inputs of each term that `relevance(by="term")` lists, by its label, but for a remainder."""
        names = self.table.names
        terms = [tuple(names[i] for i in term) for term in self._brief_shares.split.terms]
        return {term_label(term, names): term for term in terms}

    @one_blas_thread()
    def interactions(self) -> pd.DataFrame:
        """Inputs x inputs: mean shares of pairs, and of main effects on the diagonal."""
        brief, order = self._brief_shares, self.rank_probabilities().index
        matrix = views.interaction_matrix(
            self.table.names, brief.split.terms, brief.by_term.mean(axis=0)
        )
        return matrix.loc[order, order]

    def support(self, term: str | Sequence[str]) -> pd.Series:
        """For each row of `effect(term)`: 1 among the data, falling to 0 where there are none."""
        inputs = effects.term_inputs(term, self.table.names)
        points = effects.grid(self.table, inputs)[0]
        return pd.Series(views.support(self.table, inputs, points), name="support")

    def network_weights(self) -> pd.DataFrame:
        """An `ArdNetwork`'s weights in a typical draw: into each hidden unit, and out of it."""
        return views.network_weights(self._problem.block, self._draws)

    @property
    def _every(self) -> int:
        return max(len(self._draws["noise_sd"]) // _BRIEF_DRAWS, 1)

    @cached_property
    def _brief_shares(self) -> Shares:
        return self._briefly(self._shares, None)

    def _briefly(self, shares: Shares, values: np.ndarray | None) -> Shares:
        """Shuffling is costly, so terms, effects and `prob` take it over fewer draws."""
        if self._explicit or self._every == 1:
            return shares
        return shares_of(self._problem, flatten(self.idata, self._every), values)

    def _shares_over(self, frame: Data) -> tuple[np.ndarray, Shares]:
        values = with_one_filling(self.table, self.table.encode(frame))
        if len(values) < 2:
            raise InputError("Shares are parts of a variance, so over= needs at least two rows.")
        shares = shares_of(self._problem, self._draws, values)
        return shares.by_input, self._briefly(shares, values)

    def _marked(self, table: pd.DataFrame) -> pd.DataFrame:
        """Put any warning in a table's corner, where it shows as text and as HTML."""
        return table.rename_axis(columns=self._diagnostics.mark)

    def page(self) -> display.Page:
        return self._page

    @cached_property
    def _page(self) -> display.Page:
        heading = (
            f"{type(self.model).__name__} fit of {self.table.target_name} by {self.method}: "
            f"{self.table.all_rows} rows, {self.r_squared()['mean']:z.0%} of the variance of "
            f"{self.table.variance_of} explained. {self.set_aside}"
        ).strip()
        # Terms that are not explicit are costly to find, so they wait to be asked for.
        terms = self.relevance(by="term") if self._explicit else None
        sections, checks = (
            display.ranking_sections(self.relevance().join(self._findings), terms),
            self._diagnostics,
        )
        return display.Page(
            heading, checks.verdict, checks.ok, sections + self._noise_sections(), self._notes
        )
