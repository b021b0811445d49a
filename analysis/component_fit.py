"""`pmr.from_idata`: the relevance of a block that was sampled inside the analyst's own model."""

from typing import Any

import numpy as np
import xarray as xr

from ..inference.results import to_datatree
from ..inference.settings import one_blas_thread
from ..models.algebra.response import Response
from ..models.core.component import Component
from ..models.core.problem import Problem
from ..models.likelihoods.normal import Normal
from ..models.priors import Gamma
from ..tables.errors import InputError, listing
from ..tables.frames import Data, as_frame
from ..tables.table import Rows
from .explanation import Explanation
from .predictive.prediction import draws_at, labelled

_CHECKED_ROWS = 20


class ComponentFit(Explanation):
    """Relevance, effects and diagnostics of f, on the scale that it has in the analyst's model."""

    @one_blas_thread()
    def function(self, new: Data) -> xr.DataArray:
        """Draws of f at other rows, to combine with the rest of the model's own draws."""
        frame = as_frame(new)
        rows, rng = Rows(self.table.encode(frame)), np.random.default_rng(0)
        f = draws_at(self._problem, self._draws, rows, "latent", rng) - self.table.scale.location
        return labelled(f, self._chains or 1, frame.index)


@one_blas_thread()
def from_idata(
    idata: xr.DataTree, block: Component, *, name: str | None = None, noise_variance: Any = None
) -> ComponentFit:
    """The relevance table and effects of `block`, from what `pm.sample` returned.

    Parameters
    ----------
    name
        The name given to `block.prior`, if there was more than one.
    noise_variance
        All else that varies on f's scale: a number, or draws such as `idata.posterior["sigma"] ** 2`.
        Unset, shares are parts of f's own variance, and add up to 1.
    """
    if not isinstance(block, Component):
        raise InputError("block must come from a model, as in pmr.SparseAnova().block(X).")
    if not isinstance(idata, xr.DataTree) or "posterior" not in idata.children:
        raise InputError("idata must be what pm.sample returned, with its posterior.")
    posterior, table = idata["posterior"].to_dataset(), block.block.table
    name = _name_in(posterior, [name] if name else block.names or ["f"])
    own = {
        key: posterior[f"{name}_{key}"].transpose("chain", "draw", ...).values
        for key in block.variables
        if f"{name}_{key}" in posterior
    }
    own["noise_variance"] = _by_draw(noise_variance, posterior) / table.scale.unit**2
    problem = Problem((block.block,), Response(table.standard_target), Normal(Gamma(1, 1)))
    chains = [
        {key: values[chain] for key, values in own.items()}
        for chain in range(posterior.sizes["chain"])
    ]
    stats = idata["sample_stats"].data_vars if "sample_stats" in idata.children else {}
    kept = {key: stats[key].values for key in ("diverging", "energy") if key in stats}
    try:
        result = to_datatree(problem, chains, kept if "diverging" in kept else None)
        # Under a sparse prior f is flat in many draws, and those would match any block.
        liveliest = int(posterior[name][0].values.std(axis=-1).argmax()) if name in posterior else 0
        draw = {
            str(key): values.values[0, [liveliest]]
            for key, values in result["posterior"].data_vars.items()
        }
        f = table.scale.unit * problem.block.at_rows(draw, rows := table.sample_rows(_CHECKED_ROWS))
        matches = name not in posterior or np.allclose(
            f[:, 0], posterior[name][0, liveliest, rows], atol=1e-6
        )
    except ValueError, LookupError:
        matches = False
    if not matches:
        raise InputError(
            f"The draws of {name!r} are not all there, or are of another block than this."
        )
    result.attrs["method"] = "pm.sample"
    alone = ["Shares are parts of f's own variance, since no noise_variance was given."]
    notes = block.notes + alone * (noise_variance is None)
    return ComponentFit(
        block.model, problem, result, notes, least_variance=float(noise_variance is None)
    )


def _name_in(posterior: xr.Dataset, names: list[str]) -> str:
    found = [name for name in dict.fromkeys(names) if f"{name}_standard_weight" in posterior]
    if not found:
        raise InputError(
            f"idata has no draws of a block named {listing(names)}. Give the name of its prior."
        )
    if len(found) > 1:
        raise InputError(f"This block is in the model as {listing(found)}. Say which, with name.")
    return found[0]


def _by_draw(noise_variance: Any, posterior: xr.Dataset) -> np.ndarray:
    shape = posterior.sizes["chain"], posterior.sizes["draw"]
    try:
        values = np.broadcast_to(
            np.asarray(0 if noise_variance is None else noise_variance, float), shape
        )
    except ValueError, TypeError:
        values = np.full(shape, np.nan)
    if not (np.isfinite(values) & (values >= 0)).all():
        raise InputError(
            "noise_variance must be a variance: one number, or one for each chain and draw."
        )
    return values
