"""A function that is an explicit sum of ANOVA terms, whatever the prior on their sizes."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ...tables.table import Table
from ..algebra.attribution import term_parts, waiting_times
from ..algebra.chunks import Draws
from ..bases.anova import AnovaBasis
from ..core.block import LinearBlock
from ..core.term_prior import TermPrior
from .grouped import GroupedBlock, GroupedPrior


class TermBlock(LinearBlock):
    basis: AnovaBasis

    def __init__(self, model: Any, table: Table, basis: AnovaBasis, anchored: bool = False) -> None:
        super().__init__(model, table, basis)
        self.anchored = anchored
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

        from ..algebra.compiled_op import VectorOp

        weight, design = pm.modelcontext(None)["weight"], self.basis.design(self.table.values)
        if self.anchored:
            weight = self.basis.anchoring.toarray() @ weight
        covariance = np.atleast_2d(np.cov(design.T, bias=True, aweights=self.table.row_weight))
        data = covariance, self.basis.starts, waiting_times()
        parts: Any = VectorOp(term_parts)(weight, *data)
        share = pm.Deterministic("term_share", parts / (parts.sum() + noise_variance), dims="term")
        pm.Deterministic("input_share", share @ self.attribution, dims="input")


class AnovaBlock(TermBlock):
    """Under the sparse prior."""

    def __init__(self, model: Any, table: Table, basis: AnovaBasis) -> None:
        super().__init__(model, table, basis, anchored=model.kernel == "anchored")
        self.term_prior = TermPrior(
            model.term_shape, model.term_rate, model.input_activity, model.decay, basis
        )
        self.coords["order"] = list(range(1, len(basis.candidates) + 1))
        self.dims["input_activity"] = ("input",)
        self.dims |= dict.fromkeys(["term_shape", "term_rate"], ("order",))
        self.dims |= dict.fromkeys(["log_term_variance", "term_variance", "decay"], ("term",))

    def log_variance(self, draws: Draws) -> np.ndarray:
        return self.term_prior.log_variance(draws)

    def term_variance(self, draws: Draws) -> np.ndarray:
        return np.exp(draws["log_term_variance"])

    def derived(self, draws: Draws) -> dict[str, np.ndarray]:
        return {**super().derived(draws), "term_variance": self.term_variance(draws)}


class SupanovaBlock(TermBlock, GroupedBlock):
    """With a precision for each term that was kept."""

    def __init__(self, model: Any, table: Table, basis: AnovaBasis, decay: float) -> None:
        super().__init__(model, table, basis)
        self.selection, relative = model.selection, np.exp(-decay * basis.log_frequency)
        self.grouped_prior = GroupedPrior(
            model.weight_precision, basis.owner, relative, self.selection.start
        )
        self.dims["weight_precision"] = ("term",)

    def term_variance(self, draws: Draws) -> np.ndarray:
        return 1 / draws["weight_precision"]

    def kept(self, draws: Draws) -> pd.DataFrame:
        sizes = {
            "functions": np.diff(self.basis.starts),
            "variance": np.median(self.term_variance(draws), axis=0),
        }
        return pd.DataFrame(sizes, index=pd.Index(self.basis.labels, name="name"))
