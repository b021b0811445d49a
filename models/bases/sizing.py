"""Which terms a sparse ANOVA basis has, how many functions each gets, and the limits on that."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from math import comb
from typing import Any, Literal, Protocol

import numpy as np

from ...tables.errors import InputError, check_count, unknown
from ...tables.table import Table
from .anova import AnovaBasis

MAX_FUNCTIONS, MAX_INPUTS = 12_000, 2_500
# Functions for a main effect and for an interaction. Wide tables take the first pair that fits.
USUAL_FUNCTIONS = 32
_RESOLUTIONS = ((USUAL_FUNCTIONS, 16), (24, 10), (16, 8), (12, 5), (8, 3))
_COMFORTABLE_FUNCTIONS = 5_000
_ALL_PAIRS = 20  # inputs
_SEARCHED_MAIN_FUNCTIONS = 2_000  # over all the inputs; those that matter then get more


class TermOptions(Protocol):
    """The options of `SparseAnova` that shape its basis. Functions here return changes to them."""

    @property
    def order(self) -> int | None: ...
    @property
    def functions(self) -> int | None: ...
    @property
    def interaction_functions(self) -> int | None: ...
    @property
    def interactions(self) -> Sequence[Sequence[str]] | None: ...
    @property
    def search_pairs(self) -> bool | None: ...
    @property
    def finer(self) -> Mapping[tuple[str, ...], int] | None: ...
    @property
    def compress(self) -> Sequence[str] | Literal[False] | None: ...


def checked(options: TermOptions) -> dict[str, Any]:
    """The options in their standard forms."""
    changes: dict[str, Any] = {}
    if options.interactions is not None:
        terms = tuple(map(_term, options.interactions))
        order = options.order or max(map(len, terms), default=2)
        if order < 2 or any(not 2 <= len(term) <= order for term in terms):
            raise InputError(
                "Each of the interactions must name two inputs or more, and no more than the order."
            )
        if any(len(term) == 2 for term in terms):  # centring a term needs those inside it
            pairs = {frozenset(pair): pair for term in terms for pair in combinations(term, 2)}
            terms = (*pairs.values(), *(term for term in terms if len(term) > 2))
        changes |= {"interactions": terms, "order": order}
    if options.compress is not None and options.compress is not False:
        if not isinstance(options.compress, Iterable):
            raise InputError("compress takes the names of inputs. Unset, a fit chooses them.")
        changes["compress"] = _term(options.compress) or False
    if options.finer is not None:
        for count in options.finer.values():
            check_count("Each count in finer", count)
        changes["finer"] = {_term(term): count for term, count in options.finer.items()} or None
    return changes


def from_formula(options: TermOptions, interactions: Sequence[Sequence[str]]) -> dict[str, Any]:
    if options.interactions is not None or options.order is not None:
        raise InputError(
            "A formula sets the terms, so leave the model's order and interactions unset."
        )
    inside = {
        frozenset(part): part
        for term in interactions
        for size in range(2, len(term) + 1)
        for part in combinations(term, size)
    }
    return (
        {"interactions": list(inside.values()), "search_pairs": False} if inside else {"order": 1}
    )


def before_search(options: TermOptions, width: int) -> dict[str, Any]:
    """No pairs yet, if a fit is to propose them."""
    searches = width > _ALL_PAIRS if options.search_pairs is None else options.search_pairs
    is_open = options.order in (None, 2) and options.interactions is None and width > 1
    if not (searches and is_open):
        return {}
    if width > MAX_INPUTS:
        raise InputError(
            f"The table has {width:,} inputs, and the limit is {MAX_INPUTS:,}. Name fewer in inputs, "
            "or screen them with SparseAnova(order=1, functions=1), which takes 12,000."
        )
    functions = int(np.clip(_SEARCHED_MAIN_FUNCTIONS // width, 3, USUAL_FUNCTIONS))
    return {
        "search_pairs": True,
        "interactions": (),
        "functions": options.functions or functions,
        "interaction_functions": options.interaction_functions or _RESOLUTIONS[0][1],
    }


def sizes(options: TermOptions, table: Table) -> tuple[dict[str, Any], list[str]]:
    """The order and the counts of functions, and a note if those are fewer than usual."""
    width = len(table.inputs)
    order = min(options.order or 2, width)
    counts = {size: comb(width, size) for size in range(2, order + 1)}
    if options.interactions is not None:
        counts |= {order: 0, **Counter(map(len, options.interactions))}
    for usual in _RESOLUTIONS:
        main, each = options.functions or usual[0], options.interaction_functions or usual[1]
        size = width * min(main, table.rows) + sum(counts.values()) * each
        if size <= _COMFORTABLE_FUNCTIONS:
            break
    _check_size(size, table, order)
    changes = {"order": order, "functions": main, "interaction_functions": each}
    if usual == _RESOLUTIONS[0] or (options.functions and options.interaction_functions):
        return changes, []
    return changes, [
        f"With {width} inputs, each main effect has {main} basis functions and each interaction "
        f"{each}, fewer than usual. Refit on the leading inputs to see finer shapes."
    ]


def anova_basis(options: TermOptions, table: Table) -> AnovaBasis:
    sized, width = sizes(options, table)[0], len(table.inputs)
    listed = options.interactions
    compressed = _places(options.compress or (), table)
    for column in map(table.inputs.__getitem__, compressed):
        if column.kind == "category":
            raise InputError(f"{column.name!r} is a category, which has no tails to compress.")
    basis = AnovaBasis.of(
        table,
        **sized,
        listed=None if listed is None else {_places(term, table) for term in listed},
        finer={_places(term, table): count for term, count in (options.finer or {}).items()},
        compressed=compressed,
    )
    _check_size(basis.size - 1, table, sized["order"])
    # A term that a search picked out had every other of its order as a rival, and its prior says so.
    candidates = basis.candidates.copy()
    for size in {len(term) for term in listed or ()}:
        if size > 2 or options.search_pairs:
            candidates[size - 1 : size] = min(comb(width, size), 2**62)
    return replace(basis, candidates=candidates)


def _term(names: str | Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(dict.fromkeys(map(str, names)))


def _places(term: Sequence[str], table: Table) -> tuple[int, ...]:
    for name in term:
        if name not in table.names:
            raise unknown("input", name, table.names)
    return tuple(sorted(map(table.names.index, term)))


def _check_size(size: int, table: Table, order: int) -> None:
    width, main_size = len(table.inputs), sum(max(len(c.levels) - 1, 1) for c in table.inputs)
    if (size := max(size, main_size)) > MAX_FUNCTIONS:
        remedy = (
            "Name fewer inputs, or lower the order: SparseAnova(order=1) finds the inputs to keep."
            if order > 1 and main_size <= MAX_FUNCTIONS
            else "Name fewer inputs, or give each fewer functions. A category takes one for each "
            "level, so merge its rare levels, or pass it as groups."
        )
        raise InputError(
            f"Terms up to order {order} on {width} inputs need {size:,} basis functions, and the "
            f"limit is {MAX_FUNCTIONS:,}. {remedy}"
        )
