"""What a block may have beyond the common interface. Methods ask for these, and name no model."""

from typing import Any, Protocol, runtime_checkable

from ..algebra.response import Response
from .gamma_evidence import GammaEvidence
from .problem import Problem
from .term_prior import TermPrior
from .weight_space import WeightSpace


@runtime_checkable
class HasTermPrior(Protocol):
    term_prior: TermPrior


@runtime_checkable
class HasWeightSpace(Protocol):
    def weight_space(self, problem: Problem) -> WeightSpace: ...


@runtime_checkable
class HasGammaEvidence(Protocol):
    def gamma_evidence(self, response: Response) -> GammaEvidence: ...


@runtime_checkable
class HasEvidenceInGraph(Protocol):
    def declare_evidence(self, response: Response, weight_sd: Any, log_noise_variance: Any) -> Any:
        """log p(y) under normal noise, with `standard_weight` integrated out."""
