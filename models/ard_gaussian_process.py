"""A Gaussian process with automatic relevance determination: equation 5.59 of Kandola (2001).

    cov(f(x), f(z)) = bias_variance + linear_variance x'z
                      + signal_variance exp(-sum_i (x_i - z_i)^2 / length_scale_i^2 / 2)

An input that does not matter gets a long length scale. The last part is written through its values
at a set of centres. With every row a centre that is exact, and with fewer it is the Nystrom form.
"""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from ..tables.table import Table
from .bases.expansions import InducingPoints
from .bases.kernels import inducing_points
from .blocks.process import VARIANCES, ProcessBlock
from .core.model import Model
from .priors import Gamma


def gaussian_process(prior: Any, block: ProcessBlock, x: np.ndarray) -> Any:
    import pymc as pm

    length_scale = pm.Gamma("length_scale", *prior.length_scale, dims=block.dims["length_scale"])
    bias_variance = pm.Gamma("bias_variance", *prior.bias_variance)
    linear_variance = pm.Gamma("linear_variance", *prior.linear_variance)
    signal_variance = pm.Gamma("signal_variance", *prior.signal_variance)

    features = block.features(x).T
    correlation = pm.gp.cov.ExpQuad(features.shape[1], ls=length_scale[block.owner])
    smooth = block.basis.whitened(correlation, features)
    design = pm.math.concatenate([np.ones((len(x), 1)), features, smooth], axis=1)

    variance = pm.math.stack([bias_variance, linear_variance, signal_variance])[block.basis.part]
    weight = pm.math.sqrt(variance) * pm.Normal("standard_weight", dims="function")
    return design @ weight


EXACT_ROWS = 600
NYSTROM_CENTRES = 200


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
    function = gaussian_process

    def describe(self) -> list[str]:
        return [
            f"length_scale[input] ~ {self.length_scale}",
            *(f"{name} ~ {getattr(self, name)}" for name in VARIANCES),
            "f ~ GP(0, bias_variance + linear_variance * x'z",
            "          + signal_variance * exp(-sum(((x - z) / length_scale) ** 2) / 2))",
        ]

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        usual = table.rows if table.rows <= EXACT_ROWS else NYSTROM_CENTRES
        centres, notes = inducing_points(self.centres or usual, table.rows)
        return replace(self, centres=centres), notes

    def bind(self, table: Table, basis: Any = None) -> ProcessBlock:
        sized = self.sized_for(table)[0]
        return ProcessBlock(sized, table, basis or InducingPoints.of(table, sized.centres or 0))
