"""Whether the hyperpriors, not the data, set a share: power scaling, by ArviZ (Kallioinen et al., 2023)."""

from dataclasses import fields

import numpy as np
import pandas as pd

from ...models.algebra.chunks import Draws
from ...models.core.model import Model
from ...models.core.problem import Problem
from ...models.priors import Gamma
from ...tables.errors import listing

THRESHOLD = 0.05
_POWERS = (0.99, 1.01)
# That measure is high for any share that is all but zero, so the mean must also move by this much.
_MATTERS = 0.005
_DRAWS_AN_EFFECTIVE_ONE = 3  # for the Monte Carlo error, which that move must also pass


def sensitivity(model: Model, problem: Problem, draws: Draws) -> pd.DataFrame:
    """For each input: how far its share's distribution moves as the hyperpriors' power changes."""
    from arviz_stats.base import array_stats

    shares = draws["input_share"].T
    log_prior = sum(log_hyperpriors(model, draws).values(), np.zeros(shares.shape[1]))
    moved = np.zeros(len(shares))
    if np.ptp(log_prior) > 0 and (varies := np.ptp(shares, axis=1) > 0).any():
        weights = [np.exp((power - 1) * (log_prior - log_prior.mean())) for power in _POWERS]
        lower, upper = (np.broadcast_to(w / w.sum(), shares[varies].shape) for w in weights)
        with np.errstate(divide="ignore", invalid="ignore"):
            moved[varies] = array_stats.power_scale_sense(
                shares[varies], lower, upper, *_POWERS, chain_axis=None
            )
    moved = np.nan_to_num(moved)
    shift = shares @ (log_prior - log_prior.mean()) / len(log_prior)
    error = shares.std(axis=1) * log_prior.std() / np.sqrt(len(log_prior) / _DRAWS_AN_EFFECTIVE_ONE)
    flagged = (moved > THRESHOLD) & (np.abs(shift) > _MATTERS + 2 * error)
    columns = {"prior": moved, "shift": shift, "set_by_prior": flagged}
    table = pd.DataFrame(columns, index=pd.Index(problem.table.names, name="name"))
    return table.iloc[np.argsort(-shares.mean(axis=1), kind="stable")]


def sensitivity_notes(table: pd.DataFrame) -> list[str]:
    if not (names := table.index[table["set_by_prior"]].tolist()):
        return []
    return [
        f"The hyperpriors, as much as the data, set the relevance of {listing(names, 8)}: power scaling "
        f"gives a prior sensitivity of up to {table.loc[names, 'prior'].max():.3f}, above {THRESHOLD}. "
        "More rows would decide it; failing that, try other priors."
    ]


def log_hyperpriors(model: Model, draws: Draws) -> dict[str, np.ndarray]:
    """Of the top-level Gamma variables' logarithms, so that no unit of theirs is favoured."""
    priors = {field.name: getattr(model, field.name) for field in fields(model)}
    priors.setdefault("weight_precision", priors.get("signal_precision"))
    count = len(draws["noise_sd"])
    return {
        name: prior.log_density_of_log(np.log(np.maximum(draws[name], 1e-300)))
        .reshape(count, -1)
        .sum(1)
        for name, prior in priors.items()
        if isinstance(prior, Gamma) and name in draws
    }
