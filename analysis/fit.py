"""The result of `pmr.fit`."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from ..inference.results import flatten
from ..inference.settings import one_blas_thread
from ..tables.errors import InputError, check_fraction
from ..tables.frames import Data, as_frame
from .explanation import Explanation
from .predictive import prediction
from .predictive.loo import loo, loo_pit
from .predictive.residuals import residual_notes, set_aside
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

    def _signs(self) -> list[str]:
        return residual_notes(self._problem, self._draws)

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

        For a binary target they are those of the event's probability. Censoring is not applied.
        """
        check_fraction("ci_prob", ci_prob)
        new = as_frame(new)
        table = prediction.predict(self._problem, self._draws, self.table.encode(new), ci_prob)
        return self._marked(table.set_axis(new.index))

    @one_blas_thread()
    def log_density(self, new: Data) -> pd.Series:
        """The log predictive density of each row's target. NaN where the target is missing."""
        new = as_frame(new)
        values, target = self.table.encode(new), self.table.target_of(new)
        density = prediction.log_density(self._problem, self._draws, values, *target)
        label = self._diagnostics.label
        return pd.Series(
            density, index=new.index, name="log_density" + (f" ({label})" if label else "")
        )

    @one_blas_thread()
    def loo(self) -> "az.ELPDData":
        """Leave-one-out cross-validation by ArviZ, from about 1,000 of the draws.

        A row's whole group is left out with it.
        """
        return loo(self._problem, flatten(self.idata, self._every), self._chains or 1)

    @one_blas_thread()
    def loo_pit(self) -> pd.Series:
        """Where each target falls in its leave-one-out predictive distribution: ideally uniform."""
        every = max(len(self._draws["noise_sd"]) // _PIT_DRAWS, 1)
        return loo_pit(self._problem, flatten(self.idata, every))

    @one_blas_thread()
    def fitted(self, *, most: int | None = None, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """`predict` at the fitted rows, or at a fixed sample of `most`, beside the `observed` target."""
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
