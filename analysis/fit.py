"""The result of `pmr.fit`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..inference.settings import one_blas_thread
from ..models.algebra.chunks import Draws
from ..tables.errors import InputError, check_fraction
from ..tables.frames import Data, as_frame
from ..tables.table import Rows
from . import display
from .explanation import Explanation
from .predictive import prediction, survival
from .predictive.loo import held_out_predictor, loo, loo_pit, thinning
from .predictive.neighbours import Neighbours
from .predictive.residuals import residual_autocorrelation, residual_notes, set_aside
from .predictive.shared_noise import variance_components, with_effects
from .storage import netcdf
from .storage.files import PathLike
from .storage.parts import Parts
from .summaries import CI_PROB

if TYPE_CHECKING:
    import arviz as az
    import pymc as pm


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
    def pymc_model(self) -> "pm.Model":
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
    def predict(self, new: Data, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """The mean, sd and interval of a new observation at each row, noise included.

        For a binary target they are those of the event's probability. An ordinal one also has a column
        for each level's. The rows need any exposure or trials, and censoring is not applied. A row of a
        group or a time that the fit knows has its effects. Any other is taken for a new group.
        """
        check_fraction("ci_prob", ci_prob)
        new = as_frame(new)
        table = prediction.predict(self._problem, *self._for_rows(new), ci_prob)
        return self._marked(table.set_axis(new.index))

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

        It is of `new` rows, or of the fitted ones by leave-one-out cross-validation.
        """
        self._require_times("concordance")
        table = self.table
        if new is None:
            rows, mean, _, weight = held_out_predictor(self._problem, self._few_draws)
            own = self._problem.response.take(rows)
            return survival.concordance(
                (mean * weight).sum(axis=1), own.observed, own.censored, own.weight
            )
        (time, censored), weights = table.target_of(new), table.amounts_of(table.weights, new)
        return survival.concordance(self.predict(new)["mean"].to_numpy(), time, censored, weights)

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
        is_known = (places[:, :-1] >= 0).any() or not np.isnan(places[:, -1]).all()
        return self._draws_with_effects if is_known else self._draws, rows

    @cached_property
    def _neighbours(self) -> Neighbours:
        return Neighbours(self.table)

    @cached_property
    def _draws_with_effects(self) -> Draws:
        return with_effects(self._problem, self._draws)

    @one_blas_thread()
    def loo(self) -> "az.ELPDData":
        """Leave-one-out cross-validation by ArviZ, from about 1,000 of the draws, or 100 with a remainder.

        A row's whole group, or block of time, is left out with it.
        """
        every = thinning(self._problem, len(self._draws["noise_sd"]))
        return loo(self._problem, flatten(self.idata, every), self._chains or 1)

    @one_blas_thread()
    def loo_pit(self) -> pd.Series:
        """Where each target falls in its leave-one-out predictive distribution: ideally uniform."""
        return loo_pit(self._problem, self._few_draws)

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

    def report(self, path: PathLike) -> None:
        """Write one HTML file that opens offline: the answer, the plots and the checks."""
        from ..report.page import write_report

        write_report(self, path)


def load(path: PathLike) -> Fit:
    """A fit from `fit.save`. The file holds no code, so opening one runs none."""
    with one_blas_thread():
        return _restored(*netcdf.read(path))


@one_blas_thread()
def _restored(parts: Parts, idata: xr.DataTree) -> Fit:
    return Fit(parts.model, parts.problem(), idata, list(parts.notes))
