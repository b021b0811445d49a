"""ArviZ's own diagnostic plots, of the quantities that a reader relies on. Each returns its Figure."""

from __future__ import annotations

import warnings
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import xarray as xr
from matplotlib.figure import Figure

from ..tables.errors import InputError
from .style import WIDTH, chosen, styled, texts

if TYPE_CHECKING:
    from ..analysis.fit import Fit

_LEADING = 3


def _draw(name: str, tree: xr.DataTree, height: float, **options: Any) -> Figure:
    import arviz as az

    size = {"figsize": (WIDTH, height)}
    with warnings.catch_warnings(action="ignore", category=FutureWarning):  # xarray's, to ArviZ
        # The fit's verdict already says so.
        warnings.filterwarnings("ignore", "At least one parameter has an ESS")
        plots = getattr(az, name)(tree, backend="matplotlib", figure_kwargs=size, **options)
    return plots.viz["figure"].item()


def _watched(fit: Fit, inputs: Iterable[str] | None) -> xr.DataTree:
    if "approximation" in fit.idata:
        raise InputError(f"{fit.method} runs no chains. Try plot_objective.")
    posterior = fit.idata["posterior"]
    names = chosen(fit.rank_probabilities().index, inputs)[: _LEADING if inputs is None else None]
    shares = posterior["input_share"]
    watched = {
        # xarray takes a slash for a path.
        f"Share of {label}".replace("/", "\N{DIVISION SLASH}"): shares.sel(input=name, drop=True)
        for name, label in zip(names, texts(names, 36, 1), strict=True)
    }
    if posterior["noise_sd"].max() > posterior["noise_sd"].min():
        watched["Noise sd"] = posterior["noise_sd"]
    return xr.DataTree.from_dict({"posterior": xr.Dataset(watched)})


@styled()
def plot_trace(fit: Fit, *, inputs: Iterable[str] | None = None) -> Figure:
    """Each chain's draws of the noise and of the shares: the leading three, unless named."""
    tree = _watched(fit, inputs)
    height = 0.4 + 1.2 * len(tree["posterior"].data_vars)
    return _draw(
        "plot_trace",
        tree,
        height,
        col_wrap=1,
        visuals={"trace": {"linewidth": 0.5, "alpha": 0.7, "rasterized": True}},
    )


@styled()
def plot_chain_ranks(fit: Fit, *, inputs: Iterable[str] | None = None) -> Figure:
    """Whether each chain's draws rank evenly among all the chains'."""
    tree = _watched(fit, inputs)
    height = 0.4 + 1.3 * len(tree["posterior"].data_vars)
    figure = _draw("plot_rank", tree, height, col_wrap=1, thin=True)
    for label in [label for ax in figure.axes for label in ax.texts]:
        label.remove()  # a p-value, which would cover the curves; suspect parts are marked on them
    return figure


@styled()
def plot_energy(fit: Fit) -> Figure:
    """Whether NUTS moves freely between levels of energy."""
    if "sample_stats" not in fit.idata:
        raise InputError(f"Only nuts has an energy, and this fit is by {fit.method}.")
    stats = fit.idata["sample_stats"].to_dataset()
    # nutpie's energy has a constant from each chain's own mass matrix.
    stats["energy"] = stats["energy"] - stats["energy"].mean("draw")
    figure = _draw("plot_energy", xr.DataTree.from_dict({"sample_stats": stats}), 2.8)
    figure.axes[-1].set_xlabel("Energy")
    return figure


@styled()
def plot_loo_pit(fit: Fit) -> Figure:
    """How far `fit.loo_pit()` is from uniform. A curve near zero means honest predictive intervals."""
    pit = xr.Dataset({"Held-out rows": ("row", fit.loo_pit().to_numpy())})
    labels = {"xlabel": {"text": "LOO-PIT"}, "ylabel": {}, "remove_axis": False}
    tree = xr.DataTree.from_dict({"loo_pit": pit})
    return _draw("plot_ecdf_pit", tree, 3.8, group="loo_pit", sample_dims=["row"], visuals=labels)
