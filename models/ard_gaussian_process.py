"""A Gaussian process with automatic relevance determination: equation 5.59 of Kandola (2001).

    cov(f(x), f(z)) = bias_variance + linear_variance x'z
                      + signal_variance exp(-sum_i (x_i - z_i)^2 / length_scale_i^2 / 2)

An input that does not matter gets a long length scale. The last part is written through its values
at a set of centres. With every row a centre that is exact, and with fewer it is the Nystrom form.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np

from ..tables.table import Table
from .algebra import gaussian_process as algebra
from .algebra.lapack import solve_transposed
from .block import Block, Draws, select
from .features import Features
from .gamma_evidence import GammaEvidence
from .kernels.centres import spread_centres
from .kernels.library import inducing_points
from .model import Model
from .priors import Gamma

EXACT_ROWS = 600
NYSTROM_CENTRES = 200
_VARIANCES = ("bias_variance", "linear_variance", "signal_variance")
_DRAWS_FOR_UNRESOLVED = 32


@dataclass(frozen=True, repr=False)
class ArdGaussianProcess(Model):
    """A smooth function of all the inputs at once, with a length scale for each.

    Parameters
    ----------
    centres
        Inducing points. Unset, every row is one up to 600 rows, and longer tables get 200.
    length_scale
        Prior on each input's length scale, in standard deviations of that input.
    bias_variance, linear_variance, signal_variance, noise_variance
        Priors on the variances, as parts of the target's. The signal's is large, as a smooth
        function needs: a small one opens a second, rough mode that chains cannot cross to.
    """

    centres: int | None = None
    length_scale: Gamma = Gamma(2, 0.02)
    bias_variance: Gamma = Gamma(1, 1)
    linear_variance: Gamma = Gamma(1, 10)
    signal_variance: Gamma = Gamma(4, 0.2)
    noise_variance: Gamma = Gamma(0.5, 0.5)

    default_method: ClassVar[str] = "nuts"
    takes_any_outcome: ClassVar[bool] = True

    def describe(self) -> list[str]:
        return [
            f"length_scale[input] ~ {self.length_scale}",
            *(f"{name} ~ {getattr(self, name)}" for name in _VARIANCES),
            "f ~ GP(0, bias_variance + linear_variance * x'z",
            "          + signal_variance * exp(-sum(((x - z) / length_scale) ** 2) / 2))",
        ]

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        usual = table.rows if table.rows <= EXACT_ROWS else NYSTROM_CENTRES
        centres, notes = inducing_points(self.centres or usual, table.rows)
        return replace(self, centres=centres), notes

    def bind(self, table: Table) -> "ProcessBlock":
        return ProcessBlock(self.sized_for(table)[0], table)


class ProcessBlock(Block):
    def __init__(self, model: Any, table: Table, one_scale: bool = False) -> None:
        """`model` has `centres`, and the priors that `ArdGaussianProcess` has."""
        self.table, self.features = table, Features(table)
        self.rows = self.features(table.values)
        self.centres = np.ascontiguousarray(self.rows[:, spread_centres(self.rows, model.centres)])
        self.owner = self.features.owner * (not one_scale)  # the length scale of each feature
        self.first_centre = 1 + len(self.rows)
        count = self.centres.shape[1]
        self.part = np.repeat(range(3), [1, len(self.rows), count])  # each function's variance
        self.coords = {
            "scale": ["all"],
            "input": table.names,
            "function": [
                "intercept",
                *self.features.labels,
                *(f"centre {i}" for i in range(count)),
            ],
        }
        self.dims = {
            "length_scale": ("scale" if one_scale else "input",),
            **dict.fromkeys(["standard_weight", "weight"], ("function",)),
        }
        self._priors = {name: getattr(model, name) for name in ("length_scale", *_VARIANCES)}
        self._is_exact = model.centres == table.rows

    @cached_property
    def gamma_evidence(self) -> GammaEvidence:
        data = [self.rows, self.owner, self.table.standard_target, self.pattern]
        function: Any = algebra.exact_evidence
        if not self._is_exact:
            function, data = algebra.nystrom_evidence, [*data, self.centres]
        # The evidence often has one peak with short length scales and another with long ones.
        width = len(self.table.inputs)
        starts = [
            np.log([*[scale * np.sqrt(width)] * (self.owner.max() + 1), 1, 0.1, 1])
            for scale in (1, 0.3, 3)
        ]
        return GammaEvidence(self._priors, function, data, starts)

    def declare_basis(self) -> tuple[Any, Any]:
        import pymc as pm
        import pytensor.tensor as pt

        length_scale, *variances = self.gamma_evidence.declare(self)
        x, z = self.rows.T, self.centres.T
        correlation = pm.gp.cov.ExpQuad(x.shape[1], ls=length_scale[self.owner])
        factor = pt.linalg.cholesky(
            pm.gp.util.stabilize(correlation(z), algebra.JITTER), on_error="nan"
        )
        smooth = pt.linalg.solve_triangular(factor, correlation(z, x), lower=True).T
        design = pt.concatenate([np.ones((len(x), 1)), x, smooth], axis=1)
        return design, pt.sqrt(pt.stack(variances))[self.part]

    def declare_evidence(self, log_noise_variance: Any) -> Any:
        return self.gamma_evidence.in_graph(self, log_noise_variance)

    def given(self, draw: Draws) -> tuple[np.ndarray, np.ndarray]:
        functions = algebra.nystrom_basis(self.rows, self.centres, self._length_scale(draw))[0]
        return functions, self._variance(draw)

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        """The intercept, the slopes, and the height of the kernel at each centre."""
        weight = np.ascontiguousarray(np.sqrt(self._variance(draws)) * draws["standard_weight"])
        for length_scale, own in zip(self._length_scale(draws), weight, strict=True):
            solve_transposed(
                algebra.centre_factor(self.centres, length_scale), own[self.first_centre :]
            )
        return {"weight": weight}

    def evaluate(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        features, weight = self.features(values), draws["weight"]
        heights = np.ascontiguousarray(weight[:, self.first_centre :])
        f = algebra.expansions(features, self.centres, self._length_scale(draws), heights)
        return (f + weight[:, :1] + weight[:, 1 : self.first_centre] @ features).T

    def unresolved_variance(self, draws: Draws, values: np.ndarray) -> np.ndarray:
        """What the centres leave open, which is all of the signal's far from them."""
        features, total = self.features(values), np.zeros(len(values))
        for index in np.linspace(0, len(draws["weight"]) - 1, _DRAWS_FOR_UNRESOLVED).astype(int):
            draw = select(draws, index)
            functions = algebra.nystrom_basis(features, self.centres, self._length_scale(draw))[0]
            total += draw["signal_variance"] * (
                1 - (functions[self.first_centre :] ** 2).sum(axis=0)
            )
        return np.maximum(total / _DRAWS_FOR_UNRESOLVED, 0)

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        if self.dims["length_scale"] != ("input",):
            return super().hyperparameter(draws)
        return draws["length_scale"] ** -2

    def _length_scale(self, draws: Draws) -> np.ndarray:
        return np.ascontiguousarray(draws["length_scale"][..., self.owner])

    def _variance(self, draws: Draws) -> np.ndarray:
        return np.stack([draws[name] for name in _VARIANCES], axis=-1)[..., self.part]
