"""The way between the target's own units and the scale that every model is written for."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from scipy.special import expit

# "identity", "power" and "log" have noise added. The others link f to the target's distribution: by the
# log of the mean of a "count" or an "amount", or by the log odds of an event, a success or a higher level.
type Link = Literal["identity", "power", "log", "count", "amount", "logit", "success", "cumulative"]

_LARGEST_LOG = 300.0
_ROOTS = {0.5: "the square root of {}", 0.25: "the fourth root of {}"}
_VARIANCE_OF = {
    "log": "the logarithm of {}",
    "count": "the log of the mean of {}",
    "amount": "the log of the mean of {}",
    "logit": "the log odds of {}",
    "success": "the log odds of {}",
    "cumulative": "the log odds of a higher {}",
}


@dataclass(frozen=True)
class Scale:
    """The link of the target is location + unit * f."""

    link: Link
    location: float
    unit: float
    bounds: tuple[float, float] = (-np.inf, np.inf)  # at which additive noise is clipped
    denominator: float = 1.0  # the mean exposure, or number of trials
    levels: tuple[float, ...] = ()  # of an ordinal target
    middle: int = 0  # the level just above the cutpoint that `location` is of
    power: float = 1.0  # of the target, under the link "power"

    @classmethod
    def standardising(cls, target: np.ndarray, power: float = 1.0, robust: bool = False) -> Scale:
        """Of a power of the target, where 0 is the logarithm. With `robust`, no outlier sets the scale."""
        values = target**power if power else np.log(target)
        if robust:
            values = _winsorised(values)
        deviation = values - values.mean()
        largest = np.abs(deviation).max()  # squares of extreme units would overflow or vanish
        unit = float(largest * (deviation / largest).std())
        link: Link = "identity" if power == 1 else "power" if power else "log"
        return cls(link, float(values.mean()), unit, power=power or 1.0)

    @property
    def is_linked(self) -> bool:
        return self.link not in ("identity", "power", "log")

    @property
    def is_transformed(self) -> bool:
        """Whether noise is added to a function of the target that only positive values have."""
        return self.link in ("power", "log")

    @property
    def is_exponential(self) -> bool:
        return self.link in ("log", "count", "amount")

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.bounds).any())

    def describe(self, name: str) -> str:
        """What a variance on this scale is the variance of."""
        if self.link == "power":
            return _ROOTS.get(self.power, f"{{}} to the power {self.power:g}").format(name)
        return _VARIANCE_OF.get(self.link, "{}").format(name)

    def observed(self, target: np.ndarray) -> np.ndarray:
        """What a likelihood is a density of: the standardised target, or under a link the target.

        An ordinal one is its level's position.
        """
        if self.levels:
            return 1.0 * np.searchsorted(self.levels, target)
        return target if self.is_linked else self.standard(target)

    def standard(self, target: np.ndarray) -> np.ndarray:
        """The target, or its mean under a log link, on the scale of f."""
        return (self.transformed(target) - self.location) / self.unit

    def transformed(self, target: Any) -> Any:
        return np.log(target) if self.is_exponential else target**self.power

    def linked(self, f: Any) -> Any:
        return self.location + self.unit * f

    def restored(self, f: np.ndarray) -> np.ndarray:
        """In the target's units: a value, a mean for each unit of exposure, or a probability."""
        if self.link == "identity":
            return self.linked(f)
        if self.link == "power":
            # NumPy is quick only at squares, and this way a fourth root needs nothing else.
            return (np.maximum(self.linked(f), 0) ** (0.5 / self.power)) ** 2
        if self.is_exponential:
            return np.exp(np.minimum(self.linked(f), _LARGEST_LOG))
        return expit(self.linked(f))

    def sides(self, target: np.ndarray) -> np.ndarray:
        """-1 at the lower bound, 1 at the upper one, and 0 between them."""
        return 1 * (target >= self.bounds[1]) - (target <= self.bounds[0])

    def is_mass(self, target: np.ndarray, censored: np.ndarray | None) -> np.ndarray:
        """Which rows have a probability, where the others have a density."""
        if self.is_linked:
            return (target == 0) | (self.link != "amount")
        return np.zeros(len(target), dtype=bool) if censored is None else censored != 0

    def log_jacobian(self, target: np.ndarray, censored: np.ndarray | None) -> np.ndarray:
        """What takes each row's log density into the target's units. A probability needs nothing."""
        if self.is_linked:
            return np.zeros(len(target))
        slope = 1 / target if self.link == "log" else self.power * target ** (self.power - 1)
        each = np.log(slope / self.unit)
        return each * ~self.is_mass(target, censored)


UNIT_SCALE = Scale("identity", 0.0, 1.0)


def _winsorised(values: np.ndarray) -> np.ndarray:
    for tail in (0.2, 0.05, 0.01):
        low, high = np.quantile(values, [tail, 1 - tail])
        if high > low:
            return np.clip(values, low - 3 * (high - low), high + 3 * (high - low))
    return values
