"""The way between the target's own units and the scale that every model is written for."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import expit

# "log" has noise added to the logarithm. "count" and "logit" link f to the target's mean.
type Link = Literal["identity", "log", "count", "logit"]

_LARGEST_LOG = 300.0


@dataclass(frozen=True)
class Scale:
    """The link of the target is location + unit * f."""

    link: Link
    location: float
    unit: float

    @classmethod
    def standardising(cls, target: np.ndarray, log: bool = False, robust: bool = False) -> "Scale":
        """With `robust`, no outlier sets the scale."""
        values = np.log(target) if log else target
        if robust:
            values = _winsorised(values)
        deviation = values - values.mean()
        largest = np.abs(deviation).max()  # squares of extreme units would overflow or vanish
        unit = float(largest * (deviation / largest).std())
        return cls("log" if log else "identity", float(values.mean()), unit)

    @property
    def is_discrete(self) -> bool:
        return self.link in ("count", "logit")

    def describe(self, name: str) -> str:
        """What a variance on this scale is the variance of."""
        forms = {
            "log": "the logarithm of {}",
            "count": "the log of the mean of {}",
            "logit": "the log odds of {}",
        }
        return forms.get(self.link, "{}").format(name)

    def observed(self, target: np.ndarray) -> np.ndarray:
        """What a likelihood is a density of: the standardised target, or the counts themselves."""
        return target if self.is_discrete else self.standard(target)

    def standard(self, target: np.ndarray) -> np.ndarray:
        """The target on the scale of f. For a discrete one this is only a first guess."""
        if self.link == "logit":
            return 4 * (target - expit(self.location)) / self.unit
        if self.link != "identity":
            target = np.log(target + 0.5 * self.is_discrete)
        return (target - self.location) / self.unit

    def restored(self, f: np.ndarray) -> np.ndarray:
        """In the target's units: a value, a mean count or a probability."""
        linked = self.location + self.unit * f
        if self.link == "identity":
            return linked
        return expit(linked) if self.link == "logit" else np.exp(np.minimum(linked, _LARGEST_LOG))

    def log_jacobian(self, target: np.ndarray, censored: np.ndarray | None) -> np.ndarray:
        """What takes each row's log density into the target's units. A probability needs nothing."""
        if self.is_discrete:
            return np.zeros(len(target))
        each = -np.log(self.unit * (target if self.link == "log" else np.ones(len(target))))
        return each if censored is None else each * (censored == 0)


UNIT_SCALE = Scale("identity", 0.0, 1.0)


def _winsorised(values: np.ndarray) -> np.ndarray:
    for tail in (0.2, 0.05, 0.01):
        low, high = np.quantile(values, [tail, 1 - tail])
        if high > low:
            return np.clip(values, low - 3 * (high - low), high + 3 * (high - low))
    return values
