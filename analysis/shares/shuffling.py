"""The variance of f split over inputs and terms, for a model that has no explicit terms.

Inputs are switched between a row's own values and a background whose columns are shuffled
independently. All draws share one random design, so that its noise hardly widens the intervals.
That design's own error would then shift every draw alike and unseen, so it is measured, with a
fresh design for each of many draws, and taken off.

That gives each input's covariance with f. With correlated inputs a covariance can be negative, so the main
effects' covariances are then replaced by their parts under `attribute`, as for explicit terms.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import combinations, product

import numpy as np

from ...models.algebra.attribution import attribute, waiting_times
from ...models.algebra.chunks import Draws, chunks, select
from ...models.core.block import Block

_LEAST_ROWS, _MOST_ROWS = 350, 1000
# Rows that share a background. Their f averages out, and with it most of the background's noise.
_COMPANY = 8
_LEADING_INPUTS = 6
_FRESH_BATCH, _MOST_FRESH = 50, 3000
_TRIAL_DESIGNS, _MOST_DESIGNS = 4, 20
# Of the error allowed: the parts for scatter between draws, and for the shift common to them all.
_SCATTER_PART, _SHIFT_PART = 0.6, 0.33
_MAIN_BACKGROUNDS, _MAIN_NODES = 10, 12
_CHECKED_DRAWS, _SORTING_DRAWS = 100, 16
# Background rows, and nodes for each input's mean, in an effect of one, two or more inputs.
_EFFECT_SIZES = ((200, 100), (40, 16), (10, 6))

type Estimator = Callable[[Draws, np.random.Generator], np.ndarray]


class Shuffling:
    """Every result has the draws on its first axis, and is taken over the rows of `values`."""

    def __init__(self, block: Block, draws: Draws, values: np.ndarray) -> None:
        self.block, self.draws, self.values = block, draws, values
        self.count, self.width = len(draws["noise_sd"]), values.shape[1]

    @cached_property
    def input_parts(self) -> np.ndarray:
        parts = (self.input_covariance + self._collinearity).clip(0)
        return parts * (self.variance / (parts.sum(axis=1) + 1e-300))[:, None]

    @cached_property
    def term_parts(self) -> np.ndarray:
        pairs = len(self.terms) - self.width
        return (self.term_covariance + np.pad(self._collinearity, ((0, 0), (0, pairs)))).clip(0)

    @cached_property
    def _collinearity(self) -> np.ndarray:
        """What takes each main effect's covariance with the sum of them all to its part of that sum.

        The main effects are found at a few of each input's values, and interpolated between those.
        """
        rng = np.random.default_rng(0)
        rows, background = self._rows(rng), self._background(rng, _MAIN_BACKGROUNDS)
        designs, heights = [], []
        for index, column in enumerate(self.block.table.inputs):
            nodes, design = _interpolation(rows[:, index], column.kind == "category")
            probes = np.repeat(background, len(nodes), axis=0)
            probes[:, index] = np.tile(nodes, len(background))
            f = self.block.evaluate(self.draws, probes)
            heights.append(f.reshape(len(background), len(nodes), -1).mean(axis=0))
            designs.append(design - design.mean(axis=0))
        change = np.empty((self.count, self.width))
        for part in chunks(self.count, self.width * len(rows)):
            mains = np.stack(
                [h[:, part].T @ d.T for h, d in zip(heights, designs, strict=True)], axis=1
            )
            covariance = mains @ mains.mT / len(rows)
            change[part] = [attribute(own, waiting_times()) - own.sum(axis=1) for own in covariance]
        return change

    @cached_property
    def input_covariance(self) -> np.ndarray:
        """cov(an input's Shapley attribution, f). These add up to var f.

        What the estimates miss of that sum is noise, and is spread over them by their sizes.
        """
        covariance = self._refined(self._by_input)
        size = np.abs(covariance) + 1e-300
        leftover = self.variance - covariance.sum(axis=1)
        return covariance + leftover[:, None] * size / size.sum(axis=1, keepdims=True)

    @cached_property
    def terms(self) -> list[tuple[int, ...]]:
        """Every main effect, and the pairs among the inputs that f depends on most."""
        few = Shuffling(self.block, self._spread_draws(_CHECKED_DRAWS // 4), self.values)
        sizes = [few.total_effect([index]).mean() for index in range(self.width)]
        leading = sorted(np.argsort(sizes)[-_LEADING_INPUTS:].tolist())
        return [*((index,) for index in range(self.width)), *combinations(leading, 2)]

    @cached_property
    def term_covariance(self) -> np.ndarray:
        """cov(f_term, f)."""
        return self._refined(self._by_term)

    @cached_property
    def term_variance(self) -> np.ndarray:
        """A main effect's variance, and a quarter of a pair's mean squared second difference."""
        rng = np.random.default_rng(0)
        rows, first, second = self._rows(rng), self._background(rng), self._background(rng)
        mains = self._differences(self.draws, rows, second, self.terms[: self.width])
        differences = self._differences(self.draws, rows, first, self.terms)
        return np.column_stack(
            [
                (own * (next(mains) if len(term) == 1 else own / 4)).mean(axis=0)
                for term, own in zip(self.terms, differences, strict=True)
            ]
        )

    def total_effect(self, inputs: Sequence[int]) -> np.ndarray:
        """Half the mean squared change in f when these inputs are shuffled together."""
        rows, f = self._unshuffled
        donors = np.random.default_rng(1).permutation(rows)
        return ((self.block.evaluate(self.draws, _switched(rows, donors, inputs)) - f) ** 2).mean(
            axis=0
        ) / 2

    def effect(self, inputs: tuple[int, ...], points: np.ndarray) -> np.ndarray:
        """One centred term at encoded points that form a grid, as points x draws."""
        backgrounds, count = _EFFECT_SIZES[min(len(inputs), len(_EFFECT_SIZES)) - 1]
        rng = np.random.default_rng(0)
        background = np.column_stack(
            [rng.permutation(_quantiles(v, backgrounds)) for v in self.values.T]
        )
        axes = [_axis(points[:, index], self.values[:, index], count) for index in inputs]
        lattice = np.array(list(product(*(nodes for nodes, _, _ in axes))))
        average = self.block.partial_dependence(self.draws, inputs, lattice, background)
        term = average.reshape(*(len(nodes) for nodes, _, _ in axes), -1)
        for axis, (_, mass, _) in enumerate(axes):
            term = term - np.expand_dims(np.tensordot(mass, term, (0, axis)), axis)
        return term[tuple(places for _, _, places in axes)]

    def _refined(self, estimator: Estimator) -> np.ndarray:
        """The estimate for every draw, with an error below a quarter of its sd or 0.002 of the variance."""
        rng = np.random.default_rng(0)

        def with_design(draws: Draws, seed: int) -> np.ndarray:
            parts = chunks(len(draws["noise_sd"]), _MOST_ROWS * 4)
            return np.vstack(
                [estimator(select(draws, part), np.random.default_rng(seed)) for part in parts]
            )

        shared = with_design(self.draws, 1)
        whole = self.variance + (self.draws["noise_sd"] / self.block.table.scale.unit) ** 2
        shares = shared / whole[:, None]
        allowed = np.maximum(shares.std(axis=0) / 4, 0.002)
        checked = self._spread(_CHECKED_DRAWS)
        # One design can be lucky for a term in every draw, so several are compared.
        few = select(self.draws, checked)
        repeats = [with_design(few, _MOST_DESIGNS + k) for k in range(1, _TRIAL_DESIGNS)]
        trials = np.stack([shared[checked], *repeats]) / whole[checked, None]
        scatter = np.sqrt(
            (trials - trials.mean(axis=1, keepdims=True)).var(axis=0, ddof=1).mean(axis=0)
        )
        designs = int(
            np.clip(np.ceil(np.max(scatter / (_SCATTER_PART * allowed)) ** 2), 1, _MOST_DESIGNS)
        )
        shared = (shared + sum(with_design(self.draws, 1 + k) for k in range(1, designs))) / designs

        gaps: list[np.ndarray] = []
        while len(gaps) < _MOST_FRESH:
            for index in rng.integers(self.count, size=_FRESH_BATCH):
                fresh = estimator(select(self.draws, slice(index, index + 1)), rng)[0]
                gaps.append((fresh - shared[index]) / whole[index])
            if (np.std(gaps, axis=0) / np.sqrt(len(gaps)) < _SHIFT_PART * allowed).all():
                break
        return shared + np.mean(gaps, axis=0) * whole[:, None]

    def _by_input(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        """Switch the inputs to the background one at a time, in a random order."""
        rows, background, company = self._design(rng)
        place = rng.permuted(np.tile(np.arange(self.width), (company.max() + 1, 1)), axis=1)[
            company
        ]
        before = self.block.evaluate(draws, rows)
        deviation = (before - before.mean(axis=0)) / len(rows)
        covariance = np.zeros((self.width, before.shape[1]))
        for step in range(self.width):
            after = self.block.evaluate(draws, np.where(place <= step, background, rows))
            covariance += (place == step).T.astype(float) @ ((before - after) * deviation)
            before = after
        return covariance.T

    def _by_term(self, draws: Draws, rng: np.random.Generator) -> np.ndarray:
        rows, background, _ = self._design(rng)
        f = self.block.evaluate(draws, rows)
        deviation = (f - f.mean(axis=0)) / len(rows)
        differences = self._differences(draws, rows, background, self.terms)
        return np.column_stack([(own * deviation).sum(axis=0) for own in differences])

    def _differences(
        self, draws: Draws, rows: np.ndarray, background: np.ndarray, terms: list[tuple[int, ...]]
    ) -> Iterator[np.ndarray]:
        """For each term, a difference of f whose mean over backgrounds is that term."""
        base = self.block.evaluate(draws, background)
        paired, mains = {index for term in terms if len(term) == 2 for index in term}, {}
        for term in terms:
            change = self.block.evaluate(draws, _switched(background, rows, term)) - base
            if len(term) == 1 and term[0] in paired:
                mains[term[0]] = change
            yield change if len(term) == 1 else change - mains[term[0]] - mains[term[1]]

    def _design(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Rows, a background for each, and which company each is in."""
        order = self._sample(rng, self._sorted)
        companies = max(len(order) // _COMPANY, 1)
        # Dealt back and forth in order of f, every company has about the same mean f.
        lap, seat = np.divmod(np.arange(len(order)), companies)
        company = np.where(lap % 2, companies - 1 - seat, seat)
        return self.values[order], self._background(rng, companies)[company], company

    def _sample(self, rng: np.random.Generator, order: np.ndarray) -> np.ndarray:
        """Every row equally often, or on a long table one from each stretch, kept in order."""
        if len(order) <= _MOST_ROWS:
            return np.repeat(order, -(-_LEAST_ROWS // len(order)))
        return order[
            ((np.arange(_MOST_ROWS) + rng.random(_MOST_ROWS)) * len(order) / _MOST_ROWS).astype(int)
        ]

    def _rows(self, rng: np.random.Generator) -> np.ndarray:
        return self.values[self._sample(rng, self._sorted)]

    def _background(self, rng: np.random.Generator, count: int | None = None) -> np.ndarray:
        """A Latin hypercube of the columns' own values."""
        count = count or len(self._unshuffled[0])
        strata = rng.permuted(np.tile(np.arange(count), (self.width, 1)), axis=1).T
        chosen = ((strata + rng.random(strata.shape)) * len(self.values) / count).astype(int)
        return np.take_along_axis(self._sorted_columns, chosen, axis=0)

    @cached_property
    def _sorted_columns(self) -> np.ndarray:
        return np.sort(self.values, axis=0)

    @cached_property
    def _sorted(self) -> np.ndarray:
        """The rows in order of about the posterior mean of f."""
        return np.argsort(self._mean_and_variance[0], kind="stable")

    @cached_property
    def _mean_and_variance(self) -> tuple[np.ndarray, np.ndarray]:
        """From a few draws at every row: each row's mean f, and each draw's var f."""
        draws = self._spread_draws(_SORTING_DRAWS)
        f = np.vstack(
            [self.block.evaluate(draws, self.values[p]) for p in chunks(len(self.values), 256)]
        )
        return f.mean(axis=1), f.var(axis=0)

    @cached_property
    def _unshuffled(self) -> tuple[np.ndarray, np.ndarray]:
        rows = self._rows(np.random.default_rng(0))
        return rows, self.block.evaluate(self.draws, rows)

    @cached_property
    def variance(self) -> np.ndarray:
        """var f. On a long table, a sample of the rows gives each draw's, and all of them its level."""
        sampled = self._unshuffled[1].var(axis=0)
        if len(self.values) <= _MOST_ROWS:
            return sampled
        return (
            sampled * self._mean_and_variance[1].sum() / sampled[self._spread(_SORTING_DRAWS)].sum()
        )

    def _spread(self, count: int) -> np.ndarray:
        return np.unique(np.linspace(0, self.count - 1, count).astype(int))

    def _spread_draws(self, count: int) -> Draws:
        return select(self.draws, self._spread(count))


def _switched(rows: np.ndarray, donors: np.ndarray, inputs: Sequence[int]) -> np.ndarray:
    switched = rows.copy()
    switched[:, inputs] = donors[:, inputs]
    return switched


def _interpolation(values: np.ndarray, is_category: bool) -> tuple[np.ndarray, np.ndarray]:
    """Some of the values, and the rows x nodes that take a function there to the function at them all."""
    nodes = np.unique(values)
    if not is_category and len(present := nodes[~np.isnan(nodes)]) > _MAIN_NODES:
        kept = present[np.linspace(0, len(present) - 1, _MAIN_NODES).round().astype(int)]
        design = np.column_stack([np.interp(values, kept, own) for own in np.eye(_MAIN_NODES)])
        nodes = np.r_[kept, nodes[len(present) :]]
        return nodes, np.column_stack([np.nan_to_num(design), np.isnan(values)])[:, : len(nodes)]
    return nodes, np.eye(len(nodes))[np.searchsorted(nodes, values)]


def _quantiles(values: np.ndarray, count: int) -> np.ndarray:
    return np.sort(values)[((np.arange(count) + 0.5) * len(values) / count).astype(int)]


def _axis(
    asked: np.ndarray, values: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Nodes that hold the values asked for and stand for the column, their masses, and where the
    values asked for are among them."""
    standing = values if len(np.unique(values)) <= 2 * count else _quantiles(values, count)
    nodes, places = np.unique(np.concatenate([asked, standing]), return_inverse=True)
    return (
        nodes,
        np.bincount(places[len(asked) :], minlength=len(nodes)) / len(standing),
        places[: len(asked)],
    )
