"""Score tests for what a sparse ANOVA basis lacks: finer functions, pairs and terms of more inputs.

Each score is measured against its own scatter over the rows, and far rows are winsorised, so neither
outliers nor heteroscedasticity can pass for structure.
"""

from functools import cached_property
from itertools import combinations
from math import comb

import numpy as np
from scipy.fft import dct
from scipy.special import chdtrc

from ...models.bases.anova import Term, leading_products
from .residuals import robust_sd
from .trial import Trial

_FALSE_ALARM = 0.01  # for each of the searches
_MOST_FUNCTIONS, _MOST_INTERACTION_FUNCTIONS = 256, 150
_BANDS, _SIGN_FLIPS = (8, 32, 96), 500
_SCREENED_INPUTS, _SCREENED_TRIPLES, _MOST_TRIPLES = 40, 60, 14
_HIGHER_ORDERS, _TESTED_HIGHER = (
    {4: 30, 5: 16},
    5,
)  # each order, and the inputs that it is sought among
_LIKELY = 0.05
_LEADING_INPUTS, _PAIRS_A_TRIAL, _MOST_PAIRS = 8, 30, 150
_CLEARLY = 10  # a term's variance, over its sampling variance
# A finer interaction must explain this part of the noise's variance, or this of the target's.
_PART_OF_NOISE, _PART_OF_TARGET = 0.15, 0.005


class Scores:
    def __init__(self, trial: Trial) -> None:
        self.trial, self.table, self.basis = trial, trial.table, trial.block.basis
        score, sd = trial.last_cavity.score, np.sqrt(trial.last_cavity.score_variance)
        limit = np.inf if self.table.scale.is_linked else 5 * robust_sd(score / sd) * sd
        self.score, self.squares = score.clip(-limit, limit), np.minimum(score**2, limit**2) / sd**2
        # The residuals' variance over the noise's. A new function's score has the larger of the two.
        self.slack = float(np.mean(sd**2 / trial.matched.surrogate.precision))
        self.slack = self.slack if trial.noise.effects is None else 1.0

    def finer_main_effects(self) -> dict[tuple[int, ...], int]:
        """Power in the scores, along an input, at frequencies past its last function."""
        finer: dict[tuple[int, ...], int] = {}
        for index, own in enumerate(self.basis.marginals):
            values = self.table.values[:, index]
            present = ~np.isnan(values)
            if self.table.inputs[index].kind == "category" or len(own) >= _MOST_FUNCTIONS:
                continue
            sums = np.bincount(
                np.unique(values[present], return_inverse=True)[1], self.score[present]
            )
            first, last = max(len(own) - 4, 1), min(len(sums), _MOST_FUNCTIONS)
            bands = np.array(
                [(s, s + w) for w in _BANDS for s in range(first, last - w + 1, w // 2)], dtype=int
            ).reshape(-1, 2)
            chances = self._band_chances(sums[None], bands)[0]
            if (
                not len(bands)
                or chances.min() * len(bands) * len(self.table.inputs) >= _FALSE_ALARM
            ):
                continue
            # A few large scores, as of rare events, give such power whatever their signs.
            signs = np.random.default_rng(0).choice([-1, 1], (_SIGN_FLIPS, len(sums)))
            if chances.min() < self._band_chances(signs * sums, bands).min():
                end = int(bands[chances.argmin(), 1])
                finer[index,] = min(max(2 * len(own), 3 * end // 2), _MOST_FUNCTIONS)
        return finer

    def _band_chances(self, sums: np.ndarray, bands: np.ndarray) -> np.ndarray:
        """Series x bands: the chance of so much power by luck."""
        power = self.slack * dct(sums, norm="ortho") ** 2 / (np.mean(sums**2) + 1e-300)
        total = power.cumsum(axis=1)[:, bands - 1]
        return chdtrc(bands[:, 1] - bands[:, 0], total[..., 1] - total[..., 0])

    def finer_interactions(self) -> dict[tuple[int, ...], int]:
        """Rough surfaces chase clusters of rows and predict badly, so they must add a lot."""
        model, finer, level = self.trial.model, {}, self.trial.matched.surrogate.level
        worthwhile = self.table.rows * min(_PART_OF_NOISE, _PART_OF_TARGET / level)
        terms = [
            t for t in map(self.basis.terms.__getitem__, self.trial.active) if len(t.inputs) > 1
        ]
        for term in terms:
            names = tuple(self.table.names[index] for index in term.inputs)
            count = 3 * (model.finer or {}).get(names, model.interaction_functions or 1)
            known = set(map(tuple, term.factors))
            added = [row for row in self._products(term.inputs, count) if tuple(row) not in known]
            if added and count <= _MOST_INTERACTION_FUNCTIONS:
                chance, excess = self._test(term.inputs, np.array(added))
                if chance * len(terms) < _FALSE_ALARM and excess > worthwhile:
                    finer[term.inputs] = count
        return finer

    @cached_property
    def leading_inputs(self) -> np.ndarray:
        """Those that clearly matter, the strongest first."""
        clear = _CLEARLY * self.trial.matched.surrogate.level / self.table.rows
        order = np.argsort(-self._strength, kind="stable")
        return order[self._strength[order] > clear]

    @cached_property
    def _strength(self) -> np.ndarray:
        sizes = [own.variance[own.rank == 1].sum() for own in self.basis.marginals]
        strength = np.median(self.trial.block.hyperparameter(self.trial.draws), axis=0)
        return strength * np.minimum(sizes, 1)  # compressed functions are smaller

    def pairs(self, known: set[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """Those of the leading inputs, and those that score well. At first the best few, in any case."""
        width, leading = len(self.table.inputs), self.leading_inputs
        flat = self._first_functions(np.arange(width))
        scores = _squared_scores(flat, self.score).reshape(width, 2, width, 2)
        chance = 2 * np.minimum(chdtrc(1, scores[:, 0, :, 0]), chdtrc(4, scores.sum(axis=(1, 3))))
        # The more of a pair's inputs matter, the fewer such pairs there are to be fooled by.
        rivals = np.where(np.isin(np.arange(width), leading), len(leading), width)
        first, second = np.triu_indices(width, 1)
        expected = (chance * np.outer(rivals, rivals) / 2)[first, second]
        best = np.argsort(expected, kind="stable")[: _PAIRS_A_TRIAL + len(known)]
        best = best[expected[best] < (_LIKELY if known else np.inf)]
        offered = [
            *combinations(sorted(leading[:_LEADING_INPUTS].tolist()), 2),
            *zip(first[best].tolist(), second[best].tolist(), strict=True),
        ]
        new = [pair for pair in dict.fromkeys(offered) if pair not in known]
        return [*new[: max(min(_MOST_PAIRS, 20 + self.table.rows // 5) - len(known), 0)]]

    def triples(self, known: set[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """If one is clear and there are few in all, the likely ones too, for the prior to judge."""
        inputs = np.sort(np.argsort(-self._strength, kind="stable")[:_SCREENED_INPUTS])
        if len(inputs) < 3:
            return []
        screened = self._screen(inputs)
        places = sorted(combinations(range(len(inputs)), 3), key=lambda place: -screened[place])
        leading = [tuple(inputs[list(place)].tolist()) for place in places[:_SCREENED_TRIPLES]]
        chances = {t: self._test(t, self._products(t, 16))[0] for t in leading if t not in known}
        bar = _FALSE_ALARM / len(places)
        if min(chances.values(), default=1) < bar and len(places) <= _SCREENED_TRIPLES:
            bar = _LIKELY
        offered = [triple for triple in chances if chances[triple] < bar]
        return sorted(offered, key=lambda triple: chances[triple])[
            : max(_MOST_TRIPLES - len(known), 0)
        ]

    def higher_terms(self, known: set[tuple[int, ...]]) -> list[tuple[int, ...]]:
        """The clearest terms of four or five inputs, screened by the products of their first functions."""
        for order, width in _HIGHER_ORDERS.items():
            inputs = np.sort(np.argsort(-self._strength, kind="stable")[:width])
            if len(inputs) < order:
                break
            lines = self._first_functions(inputs)[::2]
            halves = [
                np.array(list(combinations(range(len(inputs)), size)))
                for size in (order // 2, order - order // 2)
            ]
            first, second = (lines[half].prod(axis=1) for half in halves)
            scores = _squared_scores(first, self.score, second)
            scores *= halves[0][:, -1:] < halves[1][:, 0]
            best = np.unravel_index(np.argsort(-scores, axis=None)[:_TESTED_HIGHER], scores.shape)
            leading = inputs[np.hstack([halves[0][best[0]], halves[1][best[1]]])[scores[best] > 0]]
            bar = _FALSE_ALARM / len(_HIGHER_ORDERS) / comb(len(inputs), order)
            for term in map(tuple, leading.tolist()):
                if term not in known and self._test(term, self._products(term, 16))[0] < bar:
                    # Centring a term needs those inside it.
                    inside = (
                        own for size in range(3, order + 1) for own in combinations(term, size)
                    )
                    return [own for own in inside if own not in known]
        return []

    def _screen(self, inputs: np.ndarray) -> np.ndarray:
        """For every three inputs, the squared scores of products of their first two functions."""
        flat = self._first_functions(inputs)
        scores = np.stack([_squared_scores(flat, row) for row in flat * self.score])
        return scores.reshape((len(inputs), 2) * 3).sum(axis=(1, 3, 5))

    def _first_functions(self, inputs: np.ndarray) -> np.ndarray:
        functions = np.zeros((len(inputs), 2, self.table.rows))
        for own, index in zip(functions, inputs, strict=True):
            first = self.basis.marginals[index].functions(self.table.values[:, index]).T[:2]
            own[: len(first)] = first
        return functions.reshape(-1, self.table.rows)

    def size_of(self, terms: list[tuple[int, ...]]) -> int:
        count = self.trial.model.interaction_functions or 1
        return sum(len(self._products(term, count)) for term in terms)

    def _products(self, inputs: tuple[int, ...], count: int) -> np.ndarray:
        return leading_products([self.basis.marginals[index] for index in inputs], count)

    def _test(self, inputs: tuple[int, ...], factors: np.ndarray) -> tuple[float, float]:
        """The chance of such scores by luck, for the smoothest function, the first few or all of
        them; and how far the sum of their squares is above its mean."""
        columns = self.basis.columns_of([Term(inputs, factors, slice(0))], self.table.values)
        columns = np.ascontiguousarray(columns.T)
        solved, chance, excess = self.trial.inverse_covariance(columns), 1.0, 0.0
        for count in (1, 8, len(factors)):
            information, axes = np.linalg.eigh(columns[:count] @ solved[:count].T)
            if (seen := information > 1e-4 * abs(information[-1])).any():
                scores = columns[:count] @ self.score @ axes[:, seen] / np.sqrt(information[seen])
                # Where the rows that these functions lean on are noisier than the model says.
                weights = (solved[:count] ** 2).sum(axis=0)
                statistic = scores @ scores / max(weights @ self.squares / weights.sum(), 1)
                chance = min(chance, 3 * chdtrc(len(scores), statistic))
                excess = statistic - len(scores)
        return chance, excess


def _squared_scores(
    functions: np.ndarray, score: np.ndarray, others: np.ndarray | None = None
) -> np.ndarray:
    """Of the product of every two functions, or of each with each of `others`, over its own scatter."""
    others = functions if others is None else others
    scatter = (functions * score) ** 2 @ (others**2).T
    return ((functions * score) @ others.T) ** 2 / (scatter + 1e-300)
