"""The sparse prior over a sum of terms, each of which owns a run of basis functions."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .priors import Gamma


@dataclass(frozen=True, eq=False)
class TermPrior:
    """Terms of one order share a shape and a rate. Their variances then add up to
    Gamma(shape, rate) however many terms there are, and few of them hold nearly all of it."""

    term_shape: Gamma
    term_rate: Gamma
    decay: Gamma
    starts: np.ndarray  # each term's first column, then the end; earlier ones have variance 1
    order: np.ndarray  # of each term, counted from 0
    log_frequency: np.ndarray  # of each column
    rows: int
    candidates: np.ndarray  # of each order: its terms, and any that a search turned down

    @cached_property
    def owner(self) -> np.ndarray:
        """The term of each column, or -1."""
        return np.searchsorted(self.starts, np.arange(self.starts[-1]), side="right") - 1

    def declare(self) -> dict[str, Any]:
        import pymc as pm

        from .log_gamma import LogGamma, StretchedTail

        term_shape = self.term_shape.declare("term_shape", dims="order")
        term_rate = self.term_rate.declare("term_rate", dims="order")
        log_term_variance = LogGamma(
            "log_term_variance",
            alpha=(term_shape / self.candidates)[self.order],
            beta=term_rate[self.order],
            default_transform=StretchedTail(knee=-np.log(self.rows)),
            dims="term",
        )
        pm.Deterministic("term_variance", pm.math.exp(log_term_variance), dims="term")
        decay = self.decay.declare("decay", dims="term")
        return {"log_term_variance": log_term_variance, "decay": decay}

    def log_variance(self, hyperparameters: Mapping[str, Any]) -> Any:
        """log(term_variance frequency^-decay), for each column."""
        log_term_variance = hyperparameters["log_term_variance"][..., self.owner]
        decay = hyperparameters["decay"][..., self.owner]
        return (self.owner >= 0) * log_term_variance - decay * self.log_frequency
