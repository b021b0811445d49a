"""The example tables. The real ones are credited in data/CREDITS.md."""

from importlib.resources import files

import numpy as np
import pandas as pd

from .errors import InputError, check_count, unknown

EXAMPLES = ("auto-mpg", "bishop", "boston", "concrete", "friedman")


def load_example(
    name: str, *, rows: int | None = None, random_seed: int | None = None
) -> pd.DataFrame:
    """An example table, with its target in the last column.

    "auto-mpg", "boston" and "concrete" are real data. "friedman" (200 rows) and "bishop" (100)
    are generated, the same each time unless `rows` or `random_seed` is given.
    """
    if name not in EXAMPLES:
        raise unknown("example", name, EXAMPLES)
    generate = {"friedman": _friedman, "bishop": _bishop}.get(name)
    if generate is None:
        if rows is not None or random_seed is not None:
            raise InputError(f"{name!r} is real data, so it takes neither rows nor random_seed.")
        with (files(__package__) / "data" / f"{name}.csv").open("rb") as file:
            return pd.read_csv(file)
    if rows is not None:
        check_count("rows", rows)
    check_count("random_seed", random_seed or 0, least=0)
    # RandomState's stream is frozen, and gives the tables of scikit-learn's make_friedman1.
    return generate(np.random.RandomState(random_seed or 0), rows)


def _friedman(rng: np.random.RandomState, rows: int | None) -> pd.DataFrame:
    """Friedman (1991): five inputs that matter, two of them together, and five that do not."""
    table = pd.DataFrame(
        rng.uniform(size=(rows or 200, 10)), columns=[f"x{i}" for i in range(1, 11)]
    )
    f = 10 * np.sin(np.pi * table.x1 * table.x2) + 20 * (table.x3 - 0.5) ** 2
    return table.assign(y=f + 10 * table.x4 + 5 * table.x5 + rng.standard_normal(len(table)))


def _bishop(rng: np.random.RandomState, rows: int | None) -> pd.DataFrame:
    """Bishop (1995): x1 measures what drives a sine, x2 is a noisier copy, and x3 is noise."""
    driver = rng.uniform(size=rows or 100)
    noise = rng.standard_normal((4, len(driver)))
    return pd.DataFrame(
        {
            "x1": driver + 0.002 * noise[0],
            "x2": driver + 0.02 * noise[1],
            "x3": 0.5 + 0.2 * noise[2],
            "y": np.sin(2 * np.pi * driver) + 0.1 * noise[3],
        }
    )
