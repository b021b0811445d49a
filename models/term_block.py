"""A function that is an explicit sum of ANOVA terms, whatever the prior on their sizes."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from ..tables.table import Table
from .block import Draws, LinearBlock
from .kernels.anova import AnovaBasis


class TermBlock(LinearBlock):
    def __init__(self, table: Table, basis: AnovaBasis, anchored: bool) -> None:
        self.table, self.basis, self.anchored, self.size = table, basis, anchored, basis.size
        functions = [
            f"{label}[{index}]"
            for label, term in zip(basis.labels, basis.terms, strict=True)
            for index in range(len(term.factors))
        ]
        self.coords = {
            "input": table.names,
            "term": basis.labels,
            "function": ["intercept", *functions],
        }
        self.dims = dict.fromkeys(["standard_weight", "weight"], ("function",))

    @abstractmethod
    def term_variance(self, draws: Draws) -> np.ndarray:
        """The weight of each term's kernel, as draws x terms."""

    def design(self, values: np.ndarray) -> np.ndarray:
        design = self.basis.design(values)
        return design @ self.basis.anchoring if self.anchored else design

    def hyperparameter(self, draws: Draws) -> np.ndarray:
        """An input has its main effect's variance, and an equal part of each interaction's."""
        return self.term_variance(draws) @ self.attribution

    def centred_weights(self, weight: np.ndarray) -> np.ndarray:
        """The weights that give the same function in the centred basis."""
        return weight @ self.basis.anchoring.T if self.anchored else weight

    @cached_property
    def attribution(self) -> np.ndarray:
        """Terms x inputs: a term's Shapley value goes to its inputs in equal parts."""
        parts = np.zeros((len(self.basis.terms), len(self.table.inputs)))
        for row, term in zip(parts, self.basis.terms, strict=True):
            row[list(term.inputs)] = 1 / len(term.inputs)
        return parts

    def declare_shares(self, f: Any, noise_variance: Any) -> None:
        import pymc as pm

        model = pm.modelcontext(None)
        design, weight = model["design"], model["weight"]
        if self.anchored:
            design = pm.math.constant(self.basis.design(self.table.values))
            weight = self.basis.anchoring.toarray() @ weight
        covariance = (f - f.mean()) @ design / f.shape[0]
        running = pm.math.cumsum(weight * covariance)[self.basis.starts - 1]
        share = (running[1:] - running[:-1]) / (f.var() + noise_variance)
        pm.Deterministic("term_share", share, dims="term")
        pm.Deterministic("input_share", share @ self.attribution, dims="input")
