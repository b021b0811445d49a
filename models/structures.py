"""What a block may have beyond the common interface. Methods ask for these, and name no model."""

from typing import Protocol, runtime_checkable

from .gamma_evidence import GammaEvidence
from .term_prior import TermPrior
from .weight_space import WeightSpace


@runtime_checkable
class HasTermPrior(Protocol):
    term_prior: TermPrior


@runtime_checkable
class HasWeightSpace(Protocol):
    def weight_space(self) -> WeightSpace: ...


@runtime_checkable
class HasGammaEvidence(Protocol):
    @property
    def gamma_evidence(self) -> GammaEvidence: ...
