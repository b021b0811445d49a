"""The tables behind the plots that are not the ranking or an effect."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.spatial import KDTree
from scipy.stats import rankdata

from ...models.algebra.chunks import Draws
from ...models.blocks.network import NetworkBlock
from ...models.core.block import Block
from ...tables.errors import InputError
from ...tables.table import Table

_REACH = 0.15  # of each input's range: how far a row supports a surface
_ENOUGH_ROWS, _MOST_ROWS = 3, 20_000


def rank_probabilities(names: list[str], shares: np.ndarray) -> pd.DataFrame:
    """Inputs x ranks, from draws x inputs. Inputs that tie divide their ranks evenly."""
    best, worst = (rankdata(-shares, axis=1, method=ties) for ties in ("min", "max"))
    steps = np.zeros((len(names), len(names) + 1))
    inputs, part = np.broadcast_to(np.arange(len(names)), shares.shape), 1 / (worst - best + 1)
    np.add.at(steps, (inputs, best.astype(int) - 1), part)
    np.add.at(steps, (inputs, worst.astype(int)), -part)
    probability = (steps.cumsum(axis=1)[:, :-1] / len(shares)).clip(0, 1)
    ranks = pd.RangeIndex(1, len(names) + 1, name="rank")
    table = pd.DataFrame(probability, pd.Index(names, name="name"), ranks)
    return table.iloc[np.argsort(-shares.mean(axis=0), kind="stable")]


def interaction_matrix(
    names: list[str], terms: list[tuple[int, ...]], shares: np.ndarray
) -> pd.DataFrame:
    """Main effects on the diagonal. A pair has its own share, and a third of each three-way term's."""
    matrix = np.full((len(names), len(names)), np.nan)
    for term, share in zip(terms, shares, strict=True):
        cells = list(combinations(term, 2)) or [(term[0], term[0])]
        for i, j in cells:
            matrix[i, j] = matrix[j, i] = np.nan_to_num(matrix[i, j]) + share / len(cells)
    return pd.DataFrame(matrix, pd.Index(names, name="name"), names)


def network_weights(block: Block, draws: Draws) -> pd.DataFrame:
    """Of one typical draw. An average would be zero, since units swap places and signs."""
    if not isinstance(block, NetworkBlock):
        raise InputError("Only ArdNetwork has a network's weights.")
    shares = draws["input_share"]
    typical = np.argmin(((shares - shares.mean(axis=0)) ** 2).sum(axis=1))
    prefix = "mode_" if "mode_hidden_weight" in draws else ""
    hidden, output = (draws[f"{prefix}{layer}_weight"][typical] for layer in ("hidden", "output"))
    labels = pd.Index([*block.coords["feature"], "(output)"], name="name")
    return pd.DataFrame(np.vstack([hidden, output[1:]]), labels, block.coords["unit"])


def support(table: Table, inputs: list[int], points: np.ndarray) -> np.ndarray:
    """From 0 to 1: whether there are rows near each encoded point, at the same levels."""
    rows, at = table.values[table.sample_rows(_MOST_ROWS)][:, inputs], points[:, inputs]
    is_category = np.array([table.inputs[index].kind == "category" for index in inputs])
    lowest, highest = (limit[inputs] for limit in table.limits)
    reach = np.where(is_category, 1e-3, _REACH * (highest - lowest) + 1e-300)
    rows, at = (np.nan_to_num((x - lowest) / reach, nan=-1e3) for x in (rows, at))
    distance = KDTree(rows).query(at, k=_ENOUGH_ROWS)[0]
    return np.exp(-(distance**4)).mean(axis=1)
