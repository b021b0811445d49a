import numpy as np
import pandas as pd
import pytest

import pymc_relevance as pmr


@pytest.mark.parametrize(
    ("noise", "sign"),
    [
        (lambda table, e: e, None),
        (lambda table, e: e + 20 * (table.index == 7), "row 7 the most"),
        (lambda table, e: e * (0.1 + 2 * table.b), "spread changes with b"),
    ],
    ids=["clean", "outlier", "changing spread"],
)
def test_noise_that_breaks_a_named_likelihood_is_noted(fit, noise, sign):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.random((300, 2)), columns=["a", "b"])
    table["y"] = 5 * table.a + noise(table, rng.normal(size=300))
    notes = fit(table, model=pmr.SparseAnova(likelihood="normal")).notes
    assert sign in " ".join(notes) if sign else not notes
