"""Sparse ANOVA spline-kernel regression: the BISKIT and McBISKIT models of Kandola (2001).

    f(x) = intercept + sum_i f_i(x_i) + sum_i<j f_ij(x_i, x_j) + ... + remainder(x)

Each term is a Gaussian process whose kernel is a product of spline kernels, written out in its leading
eigenfunctions. The remainder, if there is one, is a Gaussian process with the kernel exp(-distance).
The target scatters around f by one of `likelihoods/`, such as `normal.py`.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np

from ..tables.errors import InputError, unknown
from ..tables.table import Table
from .bases import sizing
from .bases.remainder import Remainder, RoughKernel
from .blocks.remainder import RemainderBlock
from .blocks.terms import AnovaBlock
from .core.model import Model
from .priors import Gamma


def sparse_anova(prior: SparseAnova, block: AnovaBlock, x: np.ndarray) -> Any:
    import pymc as pm

    from .core.log_gamma import LogGamma, StretchedTail

    basis = block.basis
    order, term, log_frequency = basis.order, basis.owner[1:], basis.log_frequency[1:]

    # The variances of one order's terms add up to about Gamma(term_shape, term_rate) however many
    # there are. So a few hold nearly all of it, mostly among the active inputs, and the rest are off.
    term_shape = pm.Gamma("term_shape", *prior.term_shape, dims="order")
    term_rate = pm.Gamma("term_rate", *prior.term_rate, dims="order")
    input_activity = pm.Gamma("input_activity", *prior.input_activity, dims="input")
    term_activity = pm.math.exp(basis.sum_over_inputs(pm.math.log(input_activity)))
    log_term_variance = LogGamma(
        "log_term_variance",
        alpha=(term_shape / basis.candidates)[order] * term_activity,
        beta=term_rate[order],
        default_transform=StretchedTail(knee=-np.log(block.table.rows)),
        dims="term",
    )
    pm.Deterministic("term_variance", pm.math.exp(log_term_variance), dims="term")

    # Within a term, rougher functions have smaller weights. The intercept has an sd of 1.
    decay = pm.Gamma("decay", *prior.decay, dims="term")
    term_sd = pm.math.exp((log_term_variance[term] - decay[term] * log_frequency) / 2)
    weight_sd = pm.math.concatenate([[1.0], term_sd])

    # The remainder's functions have its kernel as their covariance, so their weights share one variance.
    if basis.remainder:
        remainder_sd = pm.math.sqrt(pm.Gamma("remainder_variance", *prior.remainder_variance))
        weight_sd = pm.math.concatenate([weight_sd, remainder_sd * np.ones(basis.remainder.size)])

    standard_weight = pm.Normal("standard_weight", dims="function")
    weight = pm.Deterministic("weight", weight_sd * standard_weight, dims="function")
    return pm.Data("design", block.design(x), dims=("row", "function")) @ weight


_PILOT_PAIRS = 40  # inputs


@dataclass(frozen=True, repr=False)
class SparseAnova(Model):
    """Main effects and interactions of up to `order` inputs, each a smooth function.

    Parameters
    ----------
    order
        The most inputs in one term. Unset, it is 2, or up to 5 if a fit finds such terms.
    kernel
        "centred" terms average zero over the data. "anchored" terms, as in the thesis, are zero
        wherever one of their inputs is at its lowest. Results are given in centred terms for both.
    functions, interaction_functions
        Basis functions for a numeric main effect and for an interaction. Unset, they are 32 and
        16, or fewer on a wide table.
    interactions
        The only interactions of each size that it lists, such as [("a", "b"), ("a", "b", "c")].
    search_pairs
        Whether a fit proposes pairs as it goes, in place of building them all. Unset, it does past 20
        inputs. The prior is still spread over every possible pair.
    finer
        More functions for particular terms, such as {("a",): 128}. With the counts above unset, a fit
        finds the terms that need them.
    compress
        The inputs to transform partly by their ranks, so that far values cannot rule a term. Unset, those
        with long tails, unless that clearly predicts held-out rows worse. False has none.
    remainder
        A `Remainder`: one rough kernel for the local structure that the terms lack. Unset, a Gibbs fit adds
        one if that predicts held-out rows better, unless the terms are given. False has none.
    remainder_variance, remainder_relevance
        Priors on its variance, and on each input's 1 / length scale ** 2. A fit holds the length scales at
        their posterior mode.
    term_shape, term_rate
        Priors on the Gamma that each order's term variances add up to. A larger shape means
        more terms, and a larger rate smaller ones.
    input_activity
        Prior on a factor for each input, which multiplies the shape of every term that has it.
        Its mean should be 1. A smaller shape makes interactions likelier among the inputs that matter.
    decay
        Prior on how fast a term's variance falls with frequency. A cubic spline has 4.
    noise_variance
        Prior on the noise, as a part of the target's variance.
    """

    order: int | None = None
    kernel: Literal["centred", "anchored"] = "centred"
    functions: int | None = None
    interaction_functions: int | None = None
    interactions: Sequence[Sequence[str]] | None = field(default=None, kw_only=True)
    search_pairs: bool | None = field(default=None, kw_only=True)
    finer: Mapping[tuple[str, ...], int] | None = field(default=None, kw_only=True, hash=False)
    compress: Sequence[str] | Literal[False] | None = field(default=None, kw_only=True)
    term_shape: Gamma = Gamma(0.5, 2)
    term_rate: Gamma = Gamma(2, 0.2)
    decay: Gamma = Gamma(4, 1)
    noise_variance: Gamma = Gamma(0.5, 0.5)
    input_activity: Gamma = field(default=Gamma(1, 1), kw_only=True)
    remainder: Remainder | Literal[False] | None = field(default=None, kw_only=True)
    remainder_variance: Gamma = field(default=Gamma(0.5, 0.5), kw_only=True)
    remainder_relevance: Gamma = field(default=Gamma(0.1, 0.5), kw_only=True)

    default_method: ClassVar[str] = "gibbs"
    takes_any_outcome: ClassVar[bool] = True

    function = sparse_anova

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel not in ("centred", "anchored"):
            raise unknown("kernel", self.kernel, ["centred", "anchored"])
        if not (self.remainder in (None, False) or isinstance(self.remainder, Remainder)):
            raise InputError("remainder must be a pmr.Remainder, or False. Unset, a fit chooses.")
        for name, value in sizing.checked(self).items():
            object.__setattr__(self, name, value)

    def describe(self) -> list[str]:
        return [
            f"term_shape[order] ~ {self.term_shape}",
            f"term_rate[order] ~ {self.term_rate}",
            f"input_activity[input] ~ {self.input_activity}",
            "term_variance[term] ~ "
            "Gamma(term_shape * its inputs' activities / terms of its order, term_rate)",
            f"decay[term] ~ {self.decay}",
            "weight[function] ~ Normal(0, term_variance * frequency ** -decay)",
            "f = intercept + sum of weight * function, with intercept ~ Normal(0, 1)",
            *[
                f"remainder_variance ~ {self.remainder_variance}",
                "f also has remainder ~ GP(0, remainder_variance * exp(-distance / length_scales))",
            ]
            * bool(self.remainder),
        ]

    def with_terms(self, interactions: Sequence[Sequence[str]]) -> tuple[Self, list[str]]:
        return replace(self, **sizing.from_formula(self, interactions)), []

    def sized_for(self, table: Table) -> tuple[Self, list[str]]:
        sizes, notes = sizing.sizes(self, table)
        return replace(self, **sizes), notes

    def bind(self, table: Table, basis: Any = None) -> AnovaBlock:
        if basis is None:
            kernel = RoughKernel.of(table, self.remainder) if self.remainder else None
            basis = replace(sizing.anova_basis(self, table), remainder=kernel)
        return (RemainderBlock if basis.remainder else AnovaBlock)(self, table, basis)


def pilot_anova(table: Table) -> SparseAnova:
    """What takes the place of another model, while its noise is being approximated."""
    if (width := len(table.inputs)) <= _PILOT_PAIRS:
        return SparseAnova()
    return SparseAnova(1, functions=min(max(2000 // width, 1), 16), interaction_functions=1)
