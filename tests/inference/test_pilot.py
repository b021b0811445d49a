from dataclasses import replace

import hard_tables as hard
import numpy as np
import pytest
from pymc_relevance.inference.pilot import loop, options
from pymc_relevance.inference.pilot.options import select_options
from pymc_relevance.inference.pilot.trial import Trial
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.mark.parametrize("kind", ["multiplicative", "counts", "spread_with_the_mean"])
def test_the_pilot_ends_on_a_model_that_it_tried_and_keeps_one_rule(kind, monkeypatch):
    tried = []
    for module in (loop, options):
        monkeypatch.setattr(
            module, "Trial", lambda model, table: tried.append(model) or Trial(model, table)
        )
    table = prepare(hard.visible(hard.KINDS[kind](np.random.default_rng(3))[0]), "y")
    selected = select_options(pmr.SparseAnova(), table)
    model, history = selected.model, selected.history
    named = [
        replace(own, likelihood=own.likelihood_for().named(own.is_logarithmic)) for own in tried
    ]
    assert model in named
    assert len(history) == len(tried) - 1
    taken = history[history["taken"]]
    assert len(taken)
    assert (taken["gain"] > taken["price"]).all()
