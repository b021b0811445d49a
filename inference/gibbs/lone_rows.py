"""A jump between two accounts of a far row that a term could fit alone, as it can a row with a rare level.

Under heavy tails the row is an outlier in one mode, and the term's effect in another. No one Gaussian
surrogate leads from either to the other. So the term's variance and weights are proposed afresh from two
Gaussians, of which one trusts such rows and one leaves them out.
"""

from typing import NamedTuple

import numpy as np

from ...models.algebra.compiling import compiled
from ...models.algebra.evidence import Moments, factorised, log_evidence, moments_of, weights_at
from ..rotation import acceptance
from ..surrogate.noise_chain import NoiseChain
from .conditionals import LARGEST_LOG_VARIANCE
from .state import Setting, column_variances, frequencies_of

_LEVERAGE = 0.4  # of a lone row
_FAR = 5.0  # its held-out residual, in sizes of the noise
_ROUGH_DECAY = 2.0  # at which a term bends readily
_BINS = 40  # of the log variance


class LoneRows(NamedTuple):
    term: int
    rows: np.ndarray


@compiled
def _gains(
    moments: Moments, log_frequency: np.ndarray, logs: np.ndarray, decay: float, floor: float
) -> np.ndarray:
    variances = [column_variances(log_frequency, own, decay, floor) for own in logs]
    return np.array([log_evidence(moments, own, 1.0) for own in variances])


class _Gaussian:
    """A term's posterior if the noise is normal, with its log variance in bins. The first is for off."""

    def __init__(
        self, white: np.ndarray, target: np.ndarray, setting: Setting, term: int, decay: float
    ) -> None:
        self.moments = moments_of(white, target)._replace(sum_squares=0.0, rows=0)
        self.log_frequency, self.decay = frequencies_of(setting.terms, term), decay
        self.floor, self.width = setting.floor, (LARGEST_LOG_VARIANCE - setting.floor) / _BINS
        self.shape = setting.shapes[term]
        self.rate = setting.state.term_rate[setting.terms.family[term]]
        self.middles = self.floor + self.width * (np.arange(-1, _BINS) + 0.5)
        mass = _gains(self.moments, self.log_frequency, self.middles, decay, self.floor)
        mass += self._log_prior(self.middles)
        self.log_mass = mass - np.logaddexp.reduce(mass)

    def _log_prior(self, log_variance: np.ndarray | float) -> np.ndarray:
        """Its mass below the floor, or its density times a bin's width."""
        on = self.shape * log_variance - self.rate * np.exp(log_variance) + np.log(self.width)
        return np.where(log_variance > self.floor, on, self.shape * self.floor - np.log(self.shape))

    def given(self, log_variance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray, float]:
        """The weights' factor, score and prior sds, and the log evidence."""
        variance = column_variances(self.log_frequency, log_variance, self.decay, self.floor)
        _, factor, score, gain = factorised(self.moments, variance, 1.0, 0.0)
        return factor, score, np.sqrt(variance), gain

    def draw(self, rng: np.random.Generator) -> tuple[float, np.ndarray]:
        index = rng.choice(_BINS + 1, p=np.exp(self.log_mass))
        log_variance = self.floor + self.width * (index - rng.random())
        normals = rng.standard_normal(len(self.log_frequency))
        return log_variance, weights_at(*self.given(log_variance)[:3], normals)

    def over_prior(self, log_variance: float, weight: np.ndarray) -> float:
        """The logarithm of its density over the prior's."""
        index = int(np.clip(np.ceil((log_variance - self.floor) / self.width), 0, _BINS))
        fit = weight @ (self.moments.projection - self.moments.gram @ weight / 2)
        own = self.log_mass[index] - self._log_prior(log_variance)
        return float(own + fit - self.given(log_variance)[3])


def _size(chain: NoiseChain) -> np.ndarray:
    return chain.noise.likelihood.size(chain.variables) * chain.spread


def find_lone_rows(setting: Setting, functions: np.ndarray, chain: NoiseChain) -> list[LoneRows]:
    """For each term, the rows that it would bend to if every row were trusted, against all the others."""
    found, starts, size = [], setting.terms.starts, _size(chain)
    residual = (chain.noise.observed - chain.predictor(chain.f)) / size
    constant = 1 / size / np.linalg.norm(1 / size)  # the intercept is free, too
    for term in np.flatnonzero(np.diff(starts)).tolist():
        white = functions[columns := slice(starts[term], starts[term + 1])] / size
        left = residual + setting.state.weight[columns] @ white
        white, left = (x - (x @ constant)[..., None] * constant for x in (white, left))
        trusting = _Gaussian(white, left, setting, term, _ROUGH_DECAY)
        factor, score, sd, _ = trusting.given(trusting.middles[trusting.log_mass.argmax()])
        if not sd.any():
            continue
        root = np.linalg.inv(np.tril(factor)) * sd @ white
        leverage = (root**2).sum(axis=0) + constant**2
        is_far = np.abs(left - score @ root) > _FAR * (1 - leverage)
        if len(rows := np.flatnonzero(is_far & (leverage > _LEVERAGE))):
            found.append(LoneRows(term, rows))
    return found


def jump(
    lone: LoneRows,
    setting: Setting,
    functions: np.ndarray,
    chain: NoiseChain,
    rng: np.random.Generator,
) -> None:
    """Update the state and the chain's f. The proposal depends only on what the jump leaves alone."""
    (term, rows), state, noise, guide = lone, setting.state, chain.noise, chain.guide
    columns = slice(*setting.terms.starts[term : term + 2])
    weight, root = state.weight[columns].copy(), np.sqrt(guide.precision)
    root[rows] = 0.0
    # The intercept keeps the mean of f still over the other rows.
    offset = functions[columns] @ root**2 / (root @ root + 1e-300)
    own = functions[columns] - offset[:, None]
    rest, target = chain.predictor(chain.f) - weight @ own, guide.row_target.copy()
    target[rows], proposals = noise.observed[rows], []
    for trust in (0.0, 1.0):
        root[rows] = trust / _size(chain)[rows]
        proposals.append(
            _Gaussian(own * root, (target - rest) * root, setting, term, state.decay[term])
        )

    def log_ratio(log_variance: float, moved: np.ndarray) -> float:
        real = noise.log_likelihood(rest + moved @ own, chain.variables, chain.spread).sum()
        intercept = state.weight[0] - (moved - weight) @ offset
        proposed = np.logaddexp.reduce([each.over_prior(log_variance, moved) for each in proposals])
        return real - intercept**2 / 2 - proposed

    log_variance, moved = proposals[rng.integers(2)].draw(rng)
    gain = log_ratio(log_variance, moved) - log_ratio(state.log_term_variance[term], weight)
    if rng.random() < acceptance(gain):
        state.log_term_variance[term], state.weight[columns] = log_variance, moved
        state.weight[0] -= (moved - weight) @ offset
        chain.f = chain.f + (moved - weight) @ own
