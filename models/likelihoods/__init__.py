"""How the target scatters around the function."""

from .additive import Additive, NormalMixture
from .discrete import Bernoulli, Discrete, NegativeBinomial, Poisson
from .huber import Huber
from .insensitive import EpsilonInsensitive, Laplace
from .likelihood import Likelihood
from .loss import Loss
from .normal import Normal
from .student_t import StudentT

__all__ = [
    "LIKELIHOODS",
    "Additive",
    "Discrete",
    "Likelihood",
    "Loss",
    "Normal",
    "NormalMixture",
    "Poisson",
    "StudentT",
]

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "normal": Normal,
    "student-t": StudentT,
    "lognormal": Normal,
    "laplace": Laplace,
    "huber": Huber,
    "epsilon-insensitive": EpsilonInsensitive,
    "bernoulli": Bernoulli,
    "poisson": Poisson,
    "negative-binomial": NegativeBinomial,
}
