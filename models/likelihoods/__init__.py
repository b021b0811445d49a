"""How the target scatters around the function."""

from .huber import Huber
from .insensitive import EpsilonInsensitive, Laplace
from .likelihood import Likelihood
from .normal import Normal

LIKELIHOODS: dict[str, type[Likelihood]] = {
    "normal": Normal,
    "laplace": Laplace,
    "huber": Huber,
    "epsilon-insensitive": EpsilonInsensitive,
}
