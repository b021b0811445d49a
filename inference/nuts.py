"""`method="nuts"`: nutpie's No-U-Turn sampler, with the linear weights integrated out or whitened."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import xarray as xr

from ..models.core.block import LinearBlock
from ..models.core.problem import Problem
from .gradient.collapsed import collapsed_density, has_gamma_density
from .gradient.density import Density
from .gradient.jumping import jumping_chains
from .results import marked_if_short, to_datatree
from .settings import LEAST_DRAWS, MOST_EXACT_ROWS, Settings
from .target import completed, gradient_target

# Steps a kept draw and the target acceptance rate: of the first run, and of a slower second one.
_ATTEMPTS = ((1, 0.85), (3, 0.95))
# A mode this far in log density below the highest holds too little mass to start a chain in.
_NEGLIGIBLE_MODE = 8.0


def supports(problem: Problem) -> bool:
    return True


def takes_noise(problem: Problem) -> bool:
    is_serial = problem.noise.effects and problem.noise.effects.is_serial
    return problem.is_normal or (problem.table.rows <= MOST_EXACT_ROWS and not is_serial)


def run(problem: Problem, settings: Settings) -> Iterator[xr.DataTree]:
    """Yield the draws. If more are asked for, try jumps between modes, and then longer chains of shorter
    steps."""
    density, centres, jitter = _target(problem, settings)
    compiled = _for_nutpie(density, centres, jitter)
    generators = settings.generators()

    def result(positions: Iterable[np.ndarray], statistics: Any = None) -> xr.DataTree:
        collapsed = zip(map(density.variables, positions), generators, strict=False)
        chains = settings.map(lambda pair: completed(problem, *pair), collapsed)
        return marked_if_short(
            to_datatree(problem, chains, statistics), settings.draws, settings.chains
        )

    for thinning, target_accept in _ATTEMPTS:
        seed = int(generators[0].integers(2**31))
        trace = _sample(compiled, settings, thinning, target_accept, seed)
        positions = trace["posterior"]["position"].values[:, thinning - 1 :: thinning]
        yield result(positions, statistics := _statistics(trace, thinning))
        # Draws that diverged may have missed a region, which a proposal fitted to them would miss too.
        may_jump = (
            thinning == 1 and has_gamma_density(problem) and statistics["diverging"].sum() <= 1
        )
        if may_jump and (jumped := jumping_chains(density, positions, settings, generators[0])):
            yield result(jumped)


def _target(problem: Problem, settings: Settings) -> tuple[Density, np.ndarray, float]:
    """The density, the points that chains start around, and how far from them."""
    if has_gamma_density(problem):  # with few variables, the modes are cheap to find
        climbs = (density := collapsed_density(problem)).climbs()
        highest = max(path[-1] for _, path in climbs)
        modes = [mode for mode, path in climbs if path[-1] > highest - _NEGLIGIBLE_MODE]
        return density, np.array(modes), 0.5
    # A network's chains start apart, at its prior, so that R-hat can see if they end apart. With its
    # output weights sampled too, they would all stay there, and miss every interaction.
    density = gradient_target(
        problem, settings, from_optimum=isinstance(problem.block, LinearBlock)
    )
    return density, np.array(density.starts), 1.0


def _for_nutpie(density: Density, centres: np.ndarray, jitter: float) -> Any:
    from nutpie.compiled_pyfunc import from_pyfunc

    size = centres.shape[1]

    def start(seed: int) -> np.ndarray:
        rng = np.random.default_rng(seed)
        return rng.choice(centres) + rng.uniform(-jitter, jitter, size)

    density.value_and_gradient(centres[0])  # compiles here, where Ctrl-C can reach it
    return from_pyfunc(
        size,
        lambda: density.value_and_gradient,
        lambda *seeds: lambda position: {"position": position.copy()},
        [np.dtype("float64")],
        [(size,)],
        ["position"],
        make_initial_point_fn=start,
    )


def _sample(
    compiled: Any, settings: Settings, thinning: int, target_accept: float, seed: int
) -> Any:
    import nutpie

    draws = settings.draws * thinning
    with settings.progress("Sampling", (settings.tune + draws) * settings.chains) as bar:
        sampler = nutpie.sample(
            compiled,
            draws=draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            seed=seed,
            target_accept=target_accept,
            save_warmup=False,
            blocking=False,
            progress_bar=False,
            progress_callback=lambda chains: bar.update(
                sum(c.finished_draws for c in chains) - bar.n
            ),
        )
        try:
            return sampler.wait()
        except KeyboardInterrupt:
            if thinning > 1:  # the first run's draws are better than part of the second's
                sampler.cancel()
                raise
            return _part_so_far(sampler)


def _part_so_far(sampler: Any) -> Any:
    """The chains and the length that keep the most draws. Chains beyond the cores start late."""
    try:
        trace = sampler.abort()
        lengths = np.isfinite(trace["sample_stats"]["energy"].values).sum(axis=1)
    except ValueError, LookupError:  # nutpie has no trace to give before its first draw
        lengths = np.zeros(1, dtype=int)
    length = max(lengths, key=lambda own: own * (lengths >= own).sum())
    if length < LEAST_DRAWS:
        raise KeyboardInterrupt
    return trace.isel(chain=lengths >= length, draw=slice(length), missing_dims="ignore")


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
