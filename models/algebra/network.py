"""A tanh hidden layer: its activations, and its evidence with the output weights integrated out.

Features are stored as features x rows, with a row of ones first, whose weights are the biases.
"""

import numpy as np

from .compiling import compiled
from .covariance import Covariance, through_whitened
from .vector_math import tanh_in_place


@compiled
def activations(hidden_weight: np.ndarray, features: np.ndarray) -> np.ndarray:
    """A row of ones, and then a row for each hidden unit."""
    result = np.ones((hidden_weight.shape[1] + 1, features.shape[1]))
    units = result[1:]
    np.dot(hidden_weight.T, features, units)
    tanh_in_place(units)
    return result


@compiled
def outputs(hidden_weights: np.ndarray, weights: np.ndarray, features: np.ndarray) -> np.ndarray:
    """f for many draws, as draws x rows."""
    result = np.empty((len(weights), features.shape[1]))
    for draw in range(len(weights)):
        np.dot(weights[draw], activations(hidden_weights[draw], features), result[draw])
    return result


@compiled
def network_evidence(
    hidden_weight: np.ndarray,
    log_variance: np.ndarray,
    log_noise_variance: np.ndarray,
    features: np.ndarray,
    target: np.ndarray,
    root: np.ndarray,
    effect: np.ndarray,
    loading: np.ndarray,
    starts: np.ndarray,
    rows: np.ndarray,
    factor: np.ndarray,
    prior: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """log p(T y | hidden weights), and its gradients in the first three arguments."""
    hidden = activations(np.ascontiguousarray(hidden_weight), features)
    # A graph's data are plain arrays.
    covariance = Covariance(root, effect, loading, starts, rows, factor, prior)
    result, gradient = through_whitened(
        hidden, target, covariance, np.exp(log_variance), np.exp(log_noise_variance.item())
    )
    for unit in range(1, len(hidden)):
        for row in range(len(target)):
            gradient[unit, row] *= 1 - hidden[unit, row] ** 2
    backward = features @ gradient[1:].T
    return np.array(result.log_evidence), backward, result.gradient, np.array(result.noise_gradient)


def tangent(
    hidden_weight: np.ndarray, output_weight: np.ndarray, features: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """f, and its Jacobian as weights x rows: the hidden layer's weights, then the output's."""
    hidden = activations(np.ascontiguousarray(hidden_weight), features)
    slopes = output_weight[1:, None] * (1 - hidden[1:] ** 2)
    by_hidden_weight = (features[:, None] * slopes).reshape(hidden_weight.size, -1)
    return output_weight @ hidden, np.vstack([by_hidden_weight, hidden])


def bending(
    hidden_weight: np.ndarray, output_weight: np.ndarray, features: np.ndarray, score: np.ndarray
) -> np.ndarray:
    """The sum over rows of `score` times the Hessian of f, in the order of `tangent`."""
    hidden = activations(np.ascontiguousarray(hidden_weight), features)
    slopes = score * (1 - hidden[1:] ** 2)
    places = np.arange(hidden_weight.size).reshape(hidden_weight.shape)
    result = np.zeros((hidden_weight.size + len(hidden),) * 2)
    for unit, own in enumerate(places.T):
        bends = -2 * output_weight[1 + unit] * hidden[1 + unit] * slopes[unit]
        result[np.ix_(own, own)] = (features * bends) @ features.T
        outgoing = hidden_weight.size + 1 + unit
        result[own, outgoing] = result[outgoing, own] = features @ slopes[unit]
    return result


def joined(hidden_weight: np.ndarray, output_weight: np.ndarray) -> np.ndarray:
    """Both layers as one vector, in the order of `tangent`."""
    return np.concatenate(
        [hidden_weight.reshape(*output_weight.shape[:-1], -1), output_weight], axis=-1
    )
