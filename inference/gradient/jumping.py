"""Independence Metropolis between the modes that NUTS chains have found, but seldom cross between.

The proposal is a mixture of Student-t distributions, fitted to those chains' draws and then held fixed.
"""

from functools import partial

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_t

from ..settings import Settings
from .density import Density

_COMPONENTS, _DEGREES = 8, 10  # the tails are heavier than the posterior's
_STEPS = 8  # for each kept draw, which cost about as much as one of NUTS
_TRIAL_STEPS, _LEAST_ACCEPTED = 200, 0.1
_LEG = 25  # draws between pauses, which show progress and let an interrupt through


class _Mixture:
    def __init__(self, draws: np.ndarray, seed: int) -> None:
        from sklearn.mixture import BayesianGaussianMixture

        # Its prior keeps a component with few draws from collapsing onto them.
        fitted = BayesianGaussianMixture(
            n_components=_COMPONENTS, tol=1.0, max_iter=1000, random_state=seed
        ).fit(draws)
        self.weights = fitted.weights_
        self.parts = [
            multivariate_t(mean, covariance, df=_DEGREES)
            for mean, covariance in zip(fitted.means_, fitted.covariances_, strict=True)
        ]

    def draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        sizes = zip(self.parts, rng.multinomial(count, self.weights), strict=True)
        draws = [part.rvs(size, rng).reshape(size, part.dim) for part, size in sizes]
        return rng.permutation(np.vstack(draws))

    def log_pdf(self, points: np.ndarray) -> np.ndarray:
        return logsumexp([part.logpdf(points) for part in self.parts], 0, self.weights[:, None])


def jumping_chains(
    density: Density, positions: np.ndarray, settings: Settings, rng: np.random.Generator
) -> list[np.ndarray] | None:
    """Each of chains x draws x size, carried on from its end. None if too few proposals are accepted."""
    chains, draws, size = positions.shape
    mixture = _Mixture(positions.reshape(-1, size), int(rng.integers(2**31)))

    def walk(start: np.ndarray, steps: int, rng: np.random.Generator) -> np.ndarray:
        points = np.vstack([start, mixture.draw(steps, rng)])
        with np.errstate(all="ignore"):  # a far proposal can overflow, and is then refused
            log_weight = [density.value_and_gradient(own)[0] for own in points]
            log_weight -= mixture.log_pdf(points)
        path = [0]
        for index, slack in enumerate(rng.standard_exponential(steps), 1):
            path.append(index if log_weight[index] > log_weight[path[-1]] - slack else path[-1])
        return points[path[1:]]

    def extend(chain: int, count: int) -> None:
        own = walk(paths[chain][-1], _STEPS * count, generators[chain])
        paths[chain].extend(own[_STEPS - 1 :: _STEPS])

    accepted = len(np.unique(walk(positions[0, -1], _TRIAL_STEPS, rng), axis=0))
    if accepted < _LEAST_ACCEPTED * _TRIAL_STEPS:
        return None
    paths, generators = [[own[-1]] for own in positions], rng.spawn(chains)
    with settings.progress("Sampling between modes", chains * draws) as bar:
        for start in range(0, draws, _LEG):
            count = min(_LEG, draws - start)
            settings.map(partial(extend, count=count), range(chains))
            bar.update(chains * count)
    return [np.stack(own[1:]) for own in paths]
