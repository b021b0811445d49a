import numpy as np
import pytest
from pymc_relevance.tables.preparation import prepare

import pymc_relevance as pmr

QUIET = {"random_seed": 0, "progressbar": False}


def test_a_formula_chooses_the_terms_and_its_transforms_follow_the_fit(small, tmp_path):
    table = small.rename(columns={"a": "the a"}).assign(k=np.arange(40) % 3)
    fitted = pmr.fit(table, formula="y ~ np.sqrt(`the a`) * c + b + C(k)", **QUIET)
    assert set(fitted.terms) == {"b", "c", "np.sqrt(`the a`)", "C(k)", "c:np.sqrt(`the a`)"}
    np.testing.assert_allclose(fitted.table.frame["np.sqrt(`the a`)"], np.sqrt(small.a))
    fitted.save(tmp_path / "fit.nc")
    assert pmr.load(tmp_path / "fit.nc").predict(table).equals(fitted.predict(table))


def test_a_dot_and_a_transformed_target(small):
    table = prepare(small, formula="log(y) ~ . - b + I(a / (1 + b))")
    assert table.names == ["a", "c", "I(a / (1 + b))"]
    np.testing.assert_allclose(table.target_of(small)[0], np.log(small.y))
    assert pmr.SparseAnova().with_terms(table.interactions)[0].order == 1


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("a + b", "needs one target"),
        ("y + a ~ b", "one target"),
        ("y ~ a +* b", "Cannot read the formula"),
        ("y ~ log(bb)", "Did you mean 'b'"),
        ("y ~ log(a - 0.5)", "no finite value in row"),
        ("y ~ bs(a, df=4)", "already a spline"),
        ("y ~ I(a.mean())", "cannot work out"),
    ],
)
def test_a_bad_formula_is_refused_with_the_cause(small, formula, message):
    with pytest.raises(pmr.InputError, match=message):
        pmr.fit(small, formula=formula)
