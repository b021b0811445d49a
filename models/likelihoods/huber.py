"""Huber's loss: quadratic near zero, and linear beyond a bend."""

from math import erf, exp, pi, sqrt
from typing import Any

from .loss import Loss

BEND = 1.345  # in scales: the usual choice, which is 95% efficient under normal noise
_HEIGHT = exp(-(BEND**2) / 2)
_CORE, _TAIL = sqrt(2 * pi) * erf(BEND / sqrt(2)), _HEIGHT / BEND
_TOTAL = _CORE + 2 * _TAIL


class Huber(Loss):
    name = "huber"

    def loss(self, distance: Any, epsilon: Any, math: Any) -> Any:
        inner = math.minimum(distance, BEND)
        return inner * (distance - inner / 2) + math.log(_TOTAL)

    def unit_variance(self, epsilon: Any) -> Any:
        return (_CORE - 2 * BEND * _HEIGHT + 2 * _TAIL * (BEND**2 + 2 + 2 / BEND**2)) / _TOTAL

    def log_tail(self, distance: Any, epsilon: Any, math: Any) -> Any:
        inner = math.minimum(distance, BEND)
        inside = _TOTAL / 2 - sqrt(pi / 2) * math.erf(inner / sqrt(2))
        return math.log(inside / _TOTAL) - BEND * (distance - inner)

    def tail_quantile(self, tail: Any, epsilon: Any, math: Any) -> Any:
        mass = tail * _TOTAL
        inside = sqrt(2) * math.erfinv((_TOTAL - 2 * math.maximum(mass, _TAIL)) / sqrt(2 * pi))
        return math.where(mass < _TAIL, BEND - math.log(mass / _TAIL) / BEND, inside)
