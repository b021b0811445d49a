import numpy as np
import pandas as pd
import pytest
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr


@pytest.mark.parametrize(("no", "yes"), [(False, True), ("no", "yes"), (0, 1), (1.0, 2.0)])
def test_any_two_values_are_the_same_events(quick_fit, small, no, yes):
    event = small.y > small.y.median()
    labelled = small.assign(y=event.map({False: no, True: yes}))
    first, second = quick_fit(labelled), quick_fit(small.assign(y=event))
    pd.testing.assert_frame_equal(first.predict(small), second.predict(small))
    probability = first.predict(small)["mean"]
    expected = np.log(np.where(event, probability, 1 - probability))
    np.testing.assert_allclose(first.log_density(labelled), expected)


def test_flags_and_limits_say_the_same(small):
    cut = small.assign(y=small.y.clip(3, 4))
    flags = np.select([cut.y == 3, cut.y == 4], ["Left", "right"], "none")
    by_flag = prepare(cut.assign(flag=flags), "y", censor="flag")
    np.testing.assert_array_equal(by_flag.censored, prepare(cut, "y", censor=(3, 4)).censored)
    assert by_flag.names == ["a", "b", "c"]
    np.testing.assert_array_equal(
        prepare(cut.assign(flag=cut.y == 4), "y", censor="flag").censored, cut.y == 4
    )


def test_equal_rows_that_chance_explains_are_all_kept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"age": rng.integers(200, size=3000), "y": rng.random(3000) < 0.01})
    assert prepare(table, "y").rows == 3000


def test_groups_can_be_turned_off(small):
    assert prepare(pd.concat([small, small]), "y").rows == 40
    table = prepare(pd.concat([small, small]), "y", groups=False)
    assert (table.rows, table.groupings) == (80, ())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"censor": (None, 3)}, "beyond the censoring limit of 3"),
        ({"censor": (5, 1)}, "lower limit first"),
        ({"censor": 50}, "no censor column 50"),
        ({"censor": "c"}, "The censor column 'c' has"),
        ({"groups": "cc"}, "no groups column 'cc'"),
        ({"groups": list(range(40))}, "one column or several"),
        ({"groups": "a"}, "different in every row"),
        ({"groups": "c", "inputs": ["a", "c"]}, "cannot be an input too"),
        ({"target": "c"}, "two labels or ordered ones, but has 3"),
        ({"model": pmr.SparseAnova(likelihood="poisson")}, "needs counts, but 'y' is"),
        ({"model": pmr.SparseAnova(likelihood="bernoulli")}, "two values, and 'y' has 40"),
        ({"model": pmr.SparseAnova(spread=["d"])}, "no input for the spread 'd'"),
        ({"model": pmr.Supanova(), "censor": (None, 9)}, "Supanova lacks censoring. SparseAnova"),
        (
            {"model": pmr.SparseAnova(likelihood="poisson"), "censor": (None, 9)},
            "cannot take a censored",
        ),
    ],
)
def test_a_mistake_is_named(small, options, message):
    with pytest.raises(pmr.InputError, match=message):
        pmr.fit(small, **{"target": "y"} | options)


def test_a_model_that_lacks_a_likelihood_names_one_that_has_it(small):
    with pytest.raises(pmr.InputError, match=r"lacks the poisson likelihood\. SparseAnova"):
        pmr.RelevanceVectorMachine(likelihood="poisson")
    with pytest.raises(pmr.InputError, match=r"lacks the bernoulli likelihood.*SparseAnova"):
        pmr.fit(small.assign(y=small.y > 3), "y", model=pmr.BasisSearch())
    with pytest.raises(pmr.InputError, match="positive target, but 'y' is -"):
        pmr.fit(small.assign(y=-small.y), "y", model=pmr.SparseAnova(likelihood="lognormal"))
