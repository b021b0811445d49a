"""`method="nuts"`: nutpie's No-U-Turn sampler, with the weights integrated out."""

from collections.abc import Iterator
from typing import Any

import xarray as xr

from ..models.problem import Problem
from .results import to_datatree
from .settings import Settings

# Steps a kept draw and the target acceptance rate: of the first run, and of a slower second one.
_ATTEMPTS = ((1, 0.85), (3, 0.95))


def supports(problem: Problem) -> bool:
    return True


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the draws. If more are asked for, run again with longer chains of shorter steps."""
    import nutpie

    model = problem.collapsed()
    names = [variable.name for variable in model.free_RVs]
    compiled = nutpie.compile_pymc_model(model, var_names=names)
    generators = settings.generators()
    for thinning, target_accept in _ATTEMPTS:
        trace = _sample(
            compiled, settings, thinning, target_accept, int(generators[0].integers(2**31))
        )
        posterior = trace["posterior"].isel(draw=slice(thinning - 1, None, thinning))

        def restored(chain: int, posterior: Any = posterior) -> Any:
            draws = {name: posterior[name].values[chain] for name in names}
            return problem.restore(draws, generators[chain])

        chains = settings.map(restored, range(settings.chains))
        yield to_datatree(problem, chains, _statistics(trace, thinning))


def _sample(
    compiled: Any, settings: Settings, thinning: int, target_accept: float, seed: int
) -> Any:
    import nutpie

    draws = settings.draws * thinning
    with settings.progress("Sampling", (settings.tune + draws) * settings.chains) as bar:
        return nutpie.sample(
            compiled,
            draws=draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            seed=seed,
            target_accept=target_accept,
            save_warmup=False,
            progress_bar=False,
            progress_callback=lambda chains: bar.update(
                sum(c.finished_draws for c in chains) - bar.n
            ),
        )


def _statistics(trace: Any, thinning: int) -> dict[str, Any]:
    """The sampler's statistics under ArviZ's names. Thinning hides no divergence and no step."""
    stats = trace["sample_stats"]

    def grouped(name: str) -> Any:
        return stats[name].values.reshape(stats.sizes["chain"], -1, thinning)

    renamed = {"energy": "energy", "lp": "logp", "step_size": "step_size", "tree_depth": "depth"}
    return {
        **{ours: grouped(theirs)[..., -1] for ours, theirs in renamed.items()},
        "diverging": grouped("diverging").any(axis=-1),
        "n_steps": grouped("n_steps").sum(axis=-1),
    }
