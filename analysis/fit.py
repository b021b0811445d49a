"""The result of `pmr.fit`."""

from __future__ import annotations

import warnings
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..inference.settings import THRESHOLD, one_blas_thread
from ..models.algebra.chunks import Draws
from ..tables.errors import InputError, check_count, check_fraction, unknown
from ..tables.frames import Data, as_frame
from ..tables.table import Rows
from . import display
from .arviz_groups import arviz_groups
from .explanation import Explanation
from .predictive import prediction, survival
from .predictive.loo import loo, loo_pit, thinning
from .predictive.neighbours import Neighbours
from .predictive.outside import is_new_combination, is_past_the_range
from .predictive.residuals import residual_autocorrelation, residual_notes, set_aside
from .predictive.shared_noise import variance_components, with_effects
from .questions import contrast, explain
from .questions.performance import HeldOut, Scorer, with_errors
from .questions.subsets import Subsets, subsets
from .questions.unshrunk import Unshrunk
from .storage import netcdf
from .storage.files import PathLike
from .storage.parts import Parts
from .summaries import CI_PROB

if TYPE_CHECKING:
    import arviz as az
    import pymc as pm

_MOST_DRAWN = 5e8  # rows x draws
_CONTRAST_DRAWS, _SCORED_DRAWS = 1000, 200


class Fit(Explanation):
    """An `Explanation` with its noise, which can therefore predict, be scored and be saved."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (Parts.of(self.model, self._problem, self._choices), self.idata)

    @cached_property
    def failed_checks(self) -> list[str]:
        """The notes on where the residuals contradict the model's noise."""
        with one_blas_thread():
            return residual_notes(self._problem, self._draws)

    def variance_components(self, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """The parts of the noise: groups, random slopes, autocorrelated noise and the rest.

        Each has its share of the target's variance, and its mean `variance` on the scale of the shares.
        """
        check_fraction("ci_prob", ci_prob)
        return self._marked(variance_components(self._problem, self._draws, self._shares, ci_prob))

    def _noise_sections(self) -> list[display.Section]:
        title = "Share of the variance by part of the noise"
        parts = self.variance_components()[["mean", "lower", "upper"]]
        return [(title, display.rounded(parts))] * (len(parts) > 1)

    @one_blas_thread()
    def residual_autocorrelation(self) -> pd.Series:
        """By lag in the rows' order in time, within any groups: that of the target less f.

        Autocorrelated noise is part of those residuals. Without a time, the order is the table's own.
        """
        return residual_autocorrelation(self._problem, self._draws)

    @cached_property
    def set_aside(self) -> str:
        return set_aside(self._problem, self._draws)

    @cached_property
    def pymc_model(self) -> pm.Model:
        """The generative model that `idata` is a posterior of."""
        return self._problem.joint()

    @property
    def log_evidence(self) -> float:
        """log p(target | model), from the evidence framework."""
        if self.method != "laplace":
            raise InputError("Only method='laplace' gives the log evidence. Any fit has loo().")
        return float(self.idata["approximation"]["log_evidence"].item())

    @property
    def basis(self) -> pd.DataFrame:
        """What a selection kept: a row for each kernel's centre, or for each of SUPANOVA's terms."""
        return self._selecting_block.kept(self._draws)

    @property
    def search_path(self) -> pd.DataFrame:
        """The size and log evidence at each step of a search, or the error of each SUPANOVA stage."""
        return self._selecting_block.selection.record.copy()

    @property
    def _selecting_block(self) -> Any:
        if not hasattr(self._problem.block, "selection"):
            raise AttributeError(f"{type(self.model).__name__} makes no selection.")
        return self._problem.block

    @one_blas_thread()
    def predict(
        self,
        new: Data,
        *,
        kind: Literal["observation", "mean"] = "observation",
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """The mean, sd and interval of a new observation at each row, noise included.

        For a binary target they are those of the event's probability. An ordinal one also has a column
        for each level's. The rows need any exposure or trials, and censoring is not applied. A row of a
        group or a time that the fit knows has its effects. Any other is taken for a new group.

        With kind="mean", the sd and the interval are those of the row's mean, without the noise.
        """
        if kind not in prediction.KINDS[:2]:
            raise unknown("kind", kind, prediction.KINDS[:2])
        check_fraction("ci_prob", ci_prob)
        new = as_frame(new)
        table = prediction.predict(self._problem, *self._for_rows(new), ci_prob, kind)
        return self._marked(table.set_axis(new.index))

    @one_blas_thread()
    def draws(
        self,
        new: Data,
        kind: Literal["mean", "observation", "latent"] = "mean",
        *,
        random_seed: int | np.random.Generator | None = 0,
    ) -> xr.DataArray:
        """Posterior draws at each row, with the dimensions chain, draw and row.

        They are of the target's "mean", of a new "observation", or of the "latent" predictor on the link's
        scale. Groups and times count as in `predict`. The seed is that of the observations' noise.
        """
        if kind not in prediction.KINDS:
            raise unknown("kind", kind, prediction.KINDS)
        new, sizes = as_frame(new), self.idata["posterior"].sizes
        if (cells := len(new) * sizes["chain"] * sizes["draw"]) > _MOST_DRAWN:
            raise InputError(
                f"Draws at {len(new):,} rows would take {cells * 8e-9:.0f} GB, and the limit is 4. Ask for "
                "fewer rows at a time, or use predict."
            )
        rng = np.random.default_rng(random_seed)
        drawn = prediction.draws_at(self._problem, *self._for_rows(new), kind, rng)
        return prediction.labelled(drawn, sizes["chain"], new.index).rename(kind)

    @one_blas_thread()
    def outside(self, new: Data) -> pd.Series:
        """Whether each row is past an input's range, has a new level, or is a new combination of inputs.

        A combination is new if, among the inputs that may matter, it has more leverage than any fitted row.
        """
        values = self.table.encode(new := as_frame(new))
        is_outside = is_past_the_range(self.table, values).any(axis=1)
        is_outside |= is_new_combination(self.table, values, self._relevant)
        return pd.Series(is_outside, new.index, name="outside")

    @cached_property
    def _relevant(self) -> list[int]:
        return np.flatnonzero(self._draws["input_share"].mean(axis=0) > THRESHOLD / 2).tolist()

    @one_blas_thread()
    def contrast(
        self,
        name: Hashable,
        start: Any,
        end: Any,
        *,
        over: Data = None,
        by: Hashable = None,
        scale: Literal["difference", "ratio", "odds-ratio"] = "difference",
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """How the target's mean changes when an input moves from `start` to `end` in every row.

        Under `SparseAnova` the input's main effect has a wide prior, so a weak one is not shrunk to zero.
        `prob_sign` is the probability that the change has the sign of its mean. `outside` is the part of
        the rows that the move takes outside the data; past a half, there is an `ExtrapolationWarning`.

        Parameters
        ----------
        over
            The rows to average over. Unset, the fitted ones.
        by
            A column whose values mark subgroups. A number with many values is cut at its quartiles.
        scale
            How the two averages are compared. They are for each unit of exposure, or each trial.
        """
        check_fraction("ci_prob", ci_prob)
        move = contrast.encoded_move(self.table, name, start, end)
        contrast.check_scale(self.table, scale)
        rows = contrast.population(self.table, over, by)
        draws = self._unshrunk.for_move(move)
        result = contrast.contrast(self._problem, draws, move, rows, scale, self._relevant, ci_prob)
        if (part := result["outside"].max()) > 0.5:
            warnings.warn(
                f"Moving {name!r} from {start!r} to {end!r} takes up to {part:.0%} of the rows outside the "
                "data, so the contrast is an extrapolation.",
                contrast.ExtrapolationWarning,
                stacklevel=3,
            )
        return self._marked(result.rename_axis("name" if by is None else str(by)))

    @cached_property
    def _unshrunk(self) -> Unshrunk:
        draws = prediction.thinned(self._problem.block, self._draws, _CONTRAST_DRAWS)
        return Unshrunk(self._problem, draws)

    @one_blas_thread()
    def explain(
        self, rows: Data, *, latent: bool = False, ci_prob: float = CI_PROB
    ) -> pd.DataFrame:
        """Each row's predicted mean as a "baseline" plus each input's Shapley part, indexed by (row, name).

        The parts are in the target's units, or with `latent` on the link's scale. The effects of groups
        and times that the fit knows are one more part, "random effects".
        """
        check_fraction("ci_prob", ci_prob)
        draws, new = self._for_rows(rows := as_frame(rows))
        explain.refuse_new_levels(self.table, rows, new.values)
        table, has_effects = explain.explain(self._problem, draws, new, latent, ci_prob)
        first, last = (
            f"({n})" if n in self.table.names else n for n in ("baseline", "random effects")
        )
        names = [first, *self.table.names, *[last] * has_effects]
        index = pd.MultiIndex.from_product(
            [rows.index.to_flat_index(), names], names=["row", "name"]
        )
        return self._marked(table.set_axis(index))

    @one_blas_thread()
    def performance(self, new: Data = None, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """Held-out scores in the target's units, with their standard errors.

        They are of `new` rows, or of the fitted ones by leaving out each row, group or block of time.
        `coverage` is that of the `ci_prob` intervals, and `log_density` is the mean for a row.
        """
        check_fraction("ci_prob", ci_prob)
        if new is None:
            return self._marked(with_errors(self._held_out.scores(ci_prob)))
        new = as_frame(new)
        if not len(new := new[~np.isnan(self.table.target_of(new)[0])]):
            raise InputError(
                f"None of these rows has a value of {self.table.target_name!r} to score."
            )
        predicted = self.predict(new, ci_prob=ci_prob)
        scores = Scorer.of(self.table, new).scores(
            mean := predicted["mean"].to_numpy(),
            predicted[["lower", "upper"]].to_numpy(),
            self.log_density(new).to_numpy(),
            order=mean,
        )
        return self._marked(with_errors(scores))

    @cached_property
    def _held_out(self) -> HeldOut:
        draws = prediction.thinned(self._problem.block, self._draws, _SCORED_DRAWS)
        return HeldOut(self._problem, self._cross_validated_draws, draws)

    @cached_property
    def _cross_validated_draws(self) -> Draws:
        return flatten(
            self.idata, thinning(self._problem, len(self._draws["noise_sd"]), briefly=True)
        )

    @one_blas_thread()
    def subsets(self, most: int = 20) -> Subsets:
        """The best inputs of each size up to `most`, and what is lost without each input.

        The posterior is projected onto each set of inputs, so nothing is refitted.
        """
        check_count("most", most)
        share = self._draws["input_share"].mean(axis=0)
        found = subsets(self._held_out, share, most)
        path, dropped, whole = map(self._marked, (found.path, found.dropped, found.whole))
        return replace(found, path=path, dropped=dropped, whole=whole)

    @one_blas_thread()
    def to_arviz(self) -> xr.DataTree:
        """A DataTree for `az.loo`, `az.compare`, `az.plot_ppc_dist`, `az.psense_summary` and the like.

        Its posterior and prior have the inputs' shares and the leading hyperparameters. Its log likelihood
        is of single rows, given their random effects. `fit.loo()` leaves out whole groups.
        """
        return arviz_groups(self.model, self._problem, self.idata, self.pymc_model)

    @one_blas_thread()
    def log_density(self, new: Data) -> pd.Series:
        """The log predictive density of each row's target. NaN where the target is missing."""
        new = as_frame(new)
        density = prediction.log_density(
            self._problem, *self._for_rows(new), *self.table.target_of(new)
        )
        label = self._diagnostics.label
        return pd.Series(
            density, index=new.index, name="log_density" + (f" ({label})" if label else "")
        )

    @one_blas_thread()
    def survival(self, new: Data, times: Any, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """The probability that each row's event comes after each of `times`, indexed by (row, time)."""
        check_fraction("ci_prob", ci_prob)
        self._require_times("survival")
        new, times = as_frame(new), survival.checked_times(times)
        table = survival.survival(self._problem, *self._for_rows(new), times, ci_prob)
        index = pd.MultiIndex.from_product(
            [new.index.to_flat_index(), times], names=["row", "time"]
        )
        return self._marked(table.set_axis(index))

    @one_blas_thread()
    def concordance(self, new: Data = None) -> float:
        """Harrell's C: how often the predictions put two times in their right order. Chance gives 0.5.

        It is of `new` rows, or of the fitted ones by cross-validation.
        """
        self._require_times("concordance")
        if np.isnan(found := self.performance(new)["mean"]["concordance"]):
            raise InputError("Concordance needs an event that comes before another row's time.")
        return float(found)

    @one_blas_thread()
    def survival_curves(self) -> pd.DataFrame:
        """For each third of the fitted rows by predicted time: Kaplan-Meier's estimate, and the model's."""
        self._require_times("survival_curves")
        return survival.curves_by_third(self._problem, self._few_draws)

    def _require_times(self, what: str) -> None:
        if not self.table.censoring:
            raise InputError(
                f"{what} is for times to an event. Name its column with event= in the fit."
            )

    def _for_rows(self, new: pd.DataFrame) -> tuple[Draws, Rows]:
        rows = self.table.rows_of(new)
        places: Any = rows.places
        if Neighbours.are_needed(self.table):
            places[:, -1] = self._neighbours.times_of(rows.values)
        return self._draws_with_effects if rows.has_places else self._draws, rows

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.table)

    @cached_property
    def _draws_with_effects(self) -> Draws:
        return with_effects(self._problem, self._draws)

    @one_blas_thread()
    def loo(self) -> az.ELPDData:
        """Leave-one-out cross-validation by ArviZ, from about 1,000 of the draws, or 100 with a remainder.

        A row's whole group, or block of time, is left out with it.
        """
        every = thinning(self._problem, len(self._draws["noise_sd"]))
        return loo(self._problem, flatten(self.idata, every), self._chains or 1)

    @one_blas_thread()
    def loo_pit(self) -> pd.Series:
        """Where each target falls in its leave-one-out predictive distribution: ideally uniform."""
        return loo_pit(self._problem, self._cross_validated_draws)

    @one_blas_thread()
    def fitted(self, *, most: int | None = None, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """`predict` at the fitted rows, or at a fixed sample of `most`, beside the `observed` target.

        Each is taken for a new group's, so that this shows what the inputs explain. With censoring,
        `censored` is 1 where the truth is at least what was observed, and -1 where it is at most that.
        """
        check_fraction("ci_prob", ci_prob)
        table = self.table
        rows = table.sample_rows(most)
        predicted = prediction.predict(self._problem, self._draws, table.rows_at(rows), ci_prob)
        predicted["observed"] = table.target[rows]
        if table.censoring:
            sides = 0 if table.censored is None else table.censored[rows]
            predicted["censored"] = sides * (table.scale.sides(table.target[rows]) == 0)
        return self._marked(predicted.set_axis(table.index[rows]))

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, for `pmr.load` or ArviZ. It holds the fitted rows too."""
        netcdf.write(path, Parts.of(self.model, self._problem, self._choices), self.idata)

    def report(
        self, path: PathLike, *, title: str | None = None, labels: Mapping[Any, str] | None = None
    ) -> None:
        """Write one HTML file that opens offline: the answer, the plots and the checks.

        `labels` gives the reader's names for inputs and the target, such as {"bmi": "Body mass index"}.
        """
        from ..report.page import write_report

        write_report(self, path, title, labels)


def load(path: PathLike) -> Fit:
    """A fit from `fit.save`. The file holds no code, so opening one runs none."""
    with one_blas_thread():
        return _restored(*netcdf.read(path))


@one_blas_thread()
def _restored(parts: Parts, idata: xr.DataTree) -> Fit:
    return Fit(parts.model, parts.problem(), idata, list(parts.notes))
