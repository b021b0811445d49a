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
from . import display
from .explanation import Explanation
from .predictive import prediction
from .predictive.loo import loo, loo_pit
from .predictive.residuals import residual_autocorrelation, residual_notes, set_aside
from .predictive.shared_noise import variance_components, with_effects
from .storage import netcdf
from .storage.files import PathLike
from .storage.parts import Parts
from .summaries import CI_PROB

if TYPE_CHECKING:
    import arviz as az
    import pymc as pm

_PIT_DRAWS = 100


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
        return self._marked(
            variance_components(self._problem, self._draws, self._shares.total, ci_prob)
        )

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

        For a binary target they are those of the event's probability. Censoring is not applied. A row
        of a group or a time that the fit knows has its effects. Any other is taken for a new group.
        """
        check_fraction("ci_prob", ci_prob)
        new = as_frame(new)
        draws, places = self._for_rows(new)
        table = prediction.predict(self._problem, draws, self.table.encode(new), ci_prob, places)
        return self._marked(table.set_axis(new.index))

    @one_blas_thread()
    def log_density(self, new: Data) -> pd.Series:
        """The log predictive density of each row's target. NaN where the target is missing."""
        new = as_frame(new)
        values, target = self.table.encode(new), self.table.target_of(new)
        draws, places = self._for_rows(new)
        density = prediction.log_density(self._problem, draws, values, *target, places)
        label = self._diagnostics.label
        return pd.Series(
            density, index=new.index, name="log_density" + (f" ({label})" if label else "")
        )

    def _for_rows(self, new: pd.DataFrame) -> tuple[Draws, np.ndarray]:
        places = self.table.places(new)
        is_known = (places[:, :-1] >= 0).any() or not np.isnan(places[:, -1]).all()
        return self._draws_with_effects if is_known else self._draws, places

    @cached_property
    def _draws_with_effects(self) -> Draws:
        return with_effects(self._problem, self._draws)

    @one_blas_thread()
    def loo(self) -> "az.ELPDData":
        """Leave-one-out cross-validation by ArviZ, from about 1,000 of the draws.

        A row's whole group, or block of time, is left out with it.
        """
        return loo(self._problem, flatten(self.idata, self._every), self._chains or 1)

    @one_blas_thread()
    def loo_pit(self) -> pd.Series:
        """Where each target falls in its leave-one-out predictive distribution: ideally uniform."""
        every = max(len(self._draws["noise_sd"]) // _PIT_DRAWS, 1)
        return loo_pit(self._problem, flatten(self.idata, every))

    @one_blas_thread()
    def fitted(self, *, most: int | None = None, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """`predict` at the fitted rows, or at a fixed sample of `most`, beside the `observed` target.

        Each is taken for a new group's, so that this shows what the inputs explain.
        """
        check_fraction("ci_prob", ci_prob)
        table = self.table
        rows = table.sample_rows(most)
        predicted = prediction.predict(self._problem, self._draws, table.values[rows], ci_prob)
        return self._marked(
            predicted.assign(observed=table.target[rows]).set_axis(table.index[rows])
        )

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
