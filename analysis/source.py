"""A value as the Python that makes it, for the call that a report shows."""

from dataclasses import MISSING, fields, is_dataclass
from typing import Any

import numpy as np


def as_source(value: Any) -> str:
    """Python that makes this value, with the package imported as pmr. Defaults are left out."""
    if isinstance(value, np.ndarray | np.generic):
        return repr(value.tolist())
    if not is_dataclass(value):
        return repr(value)
    given = [
        f"{f.name}={as_source(getattr(value, f.name))}"
        for f in fields(value)
        if f.repr
        and (f.default is MISSING or not np.array_equal(getattr(value, f.name), f.default))
    ]
    return f"pmr.{type(value).__name__}({', '.join(given)})"
