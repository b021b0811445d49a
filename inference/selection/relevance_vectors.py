"""The relevance vector machine's sequential maximisation of the evidence (Tipping and Faul, 2003).

One function's best precision has a closed form, and is infinite unless its quality outweighs its
sparsity. Rounds of additions over the whole dictionary alternate with re-estimation inside the
subset, which needs only the subset's own small matrices.
"""

import numpy as np

from ...models.algebra.active_set import INDEPENDENT, ActiveSet
from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import NOISE_FLOOR

# The least gains in log evidence that are worth an addition, a re-estimate, and another round.
_WORTH_ADDING, _WORTH_UPDATING, _WORTH_A_ROUND = 0.01, 1e-3, 0.05
_MOST_ROUNDS = 200
_FIRST_BATCH = 40


def maximise(subset: ActiveSet) -> list[tuple[int, float]]:
    """Carry on from the subset as it is. Returns the size and log evidence after each round."""
    path = [(len(subset.members), subset.log_evidence)]
    if not subset.members:
        # Wide kernels are useful only several at a time, so the first are added as if there were
        # next to no noise. Re-estimation removes those that do not then earn their place.
        subset.noise_variance *= 1e-3
        _add_some(subset, min(_FIRST_BATCH, subset.rows // 5))
        subset.noise_variance = max(
            (subset.sum_squares - subset.explained) / (subset.rows - len(subset.members)),
            NOISE_FLOOR,
        )
    for _ in range(_MOST_ROUNDS):
        _add_some(subset, 2 + len(subset.members) // 3)
        _re_estimate(subset)
        path.append((len(subset.members), subset.log_evidence))
        if len(path) > 2 and path[-1][1] - path[-2][1] < _WORTH_A_ROUND:
            break
    return path


def _add_some(subset: ActiveSet, most: int) -> None:
    least_penalty = 100 * INDEPENDENT * subset.rows
    for _ in range(most):
        sparsity = np.maximum(subset.sparsity, INDEPENDENT * subset.rows)
        excess = np.maximum(subset.quality**2 / (subset.noise_variance * sparsity) - 1, 1e-9)
        penalty = np.maximum(sparsity / excess, least_penalty)
        gains = subset.gains_from_adding(penalty)
        best = int(gains.argmax())
        if gains[best] < _WORTH_ADDING:
            return
        subset.add(best, penalty[best], gains)


def _re_estimate(subset: ActiveSet) -> None:
    penalty = subset.penalty.copy()
    residual = subset.sum_squares - subset.explained
    subset.noise_variance = _coordinate_ascent(
        subset.covariance.copy(),
        subset.mean.copy(),
        penalty,
        residual,
        subset.rows,
        subset.noise_variance,
    )
    kept = np.isfinite(penalty)
    subset.reset(np.array(subset.members, dtype=int)[kept].tolist(), penalty[kept])


@compiled
def _coordinate_ascent(
    covariance: np.ndarray,
    mean: np.ndarray,
    penalty: np.ndarray,
    residual: float,
    rows: int,
    noise: float,
) -> float:
    """Set the most promising member's penalty to its best, again and again. Returns the noise."""
    size = len(mean)
    for _ in range(5 * size + 1):
        misfit, determined = residual, 0.0
        best, best_gain, best_penalty = -1, _WORTH_UPDATING, 0.0
        for j in range(size):
            if np.isfinite(penalty[j]):
                misfit -= penalty[j] * mean[j] ** 2
                determined += 1 - penalty[j] * covariance[j, j]
                # Its sparsity and squared quality, with itself left out.
                sparsity = max(1 / covariance[j, j] - penalty[j], 1e-300)
                quality = (mean[j] / covariance[j, j]) ** 2 / noise
                now = quality / (penalty[j] + sparsity) - np.log1p(sparsity / penalty[j])
                proposal, gain = np.inf, max(-now / 2, 2 * _WORTH_UPDATING)
                if quality > 1.1 * sparsity:
                    proposal = max(sparsity**2 / (quality - sparsity), 100 * INDEPENDENT * rows)
                    gain = (
                        quality / (proposal + sparsity) - np.log1p(sparsity / proposal) - now
                    ) / 2
                if gain > best_gain:
                    best, best_gain, best_penalty = j, gain, proposal
        if best < 0:
            break
        column = covariance[best].copy()
        step = 1 / (column[best] + 1 / (best_penalty - penalty[best]))
        weight = mean[best]
        residual += step * weight**2
        penalty[best] = best_penalty
        for i in range(size):
            mean[i] -= step * weight * column[i]
            scale = step * column[i]
            for j in range(size):
                covariance[i, j] -= scale * column[j]
    return max(misfit / max(rows - 1 - determined, 1.0), NOISE_FLOOR)
