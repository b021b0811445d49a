"""Structure that pairs cannot hold: terms of many inputs, a remainder, and roots of the target."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from pymc_relevance.tables.preparation import prepare
from scipy import stats
from scipy.special import logsumexp

import pymc_relevance as pmr

PLAIN = {"likelihood": "normal", "compress": False}


def uniform(rng, rows, width):
    return pd.DataFrame(
        rng.uniform(-1, 1, (rows, width)), columns=[f"x{i + 1}" for i in range(width)]
    )


def sure(fitted, by="input"):
    return set(fitted.relevance(by).query("prob > 0.9").index)


@pytest.mark.parametrize("order", [4, 5])
def test_a_product_of_many_inputs_is_named(fit, order):
    table = uniform(rng := np.random.default_rng(0), 300, 6)
    y = 3 ** (order / 2) * table.iloc[:, :order].prod(axis=1) + rng.normal(0, 0.2, 300)
    fitted = fit(table.assign(y=y))
    assert sure(fitted, "term") == {":".join(table.columns[:order])}
    assert fitted.r_squared()["mean"] == pytest.approx(1 - 0.04 / y.var(), abs=0.02)


def test_a_factorials_highest_interaction_is_not_taken_for_groups(fit):
    table = pd.DataFrame([*product([-1, 1], repeat=6)] * 4, columns=[f"x{i}" for i in range(1, 7)])
    noise = np.random.default_rng(0).normal(0, 0.2, len(table))
    fitted = fit(table.assign(y=table.eval("x1 * x2 * x3 * x4 + 0.3 * x5") + noise))
    assert sure(fitted) == {"x1", "x2", "x3", "x4", "x5"}


def bump(x):
    return 3 * np.exp(-4 * ((x.iloc[:, :4] - 0.2) ** 2).sum(axis=1)) + 0.3 * x.x5


@pytest.fixture(scope="module")
def bumpy():
    table = uniform(rng := np.random.default_rng(0), 450, 6)
    table["y"] = bump(table) + rng.normal(0, 0.05, len(table))
    return table, pmr.fit(table, "y", draws=200, chains=2, random_seed=0, progressbar=False)


pytestmark = pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")


def test_local_structure_gets_a_remainder_that_predicts_better(bumpy, fit):
    table, fitted = bumpy
    assert fitted.model.remainder.inputs == ["x1", "x2", "x3", "x4"]
    assert "remainder" in " ".join(fitted.notes)
    new, without = uniform(np.random.default_rng(1), 2000, 6), pmr.SparseAnova(remainder=False)
    errors = [
        np.mean((own.predict(new)["mean"] - bump(new)) ** 2)
        for own in (fitted, fit(table, model=without, draws=100, chains=1))
    ]
    assert errors[0] < 0.9 * errors[1]


def test_the_remainders_share_goes_to_its_inputs_and_pairs_stay_named(bumpy):
    table, fitted = bumpy
    inputs, terms = fitted.relevance()["mean"], fitted.relevance(by="term")["mean"]
    assert sure(fitted) == {"x1", "x2", "x3", "x4", "x5"}
    assert inputs.sum() == pytest.approx(terms.sum()) == pytest.approx(fitted.r_squared()["mean"])
    assert inputs.sum() + fitted.variance_components()["mean"].sum() == pytest.approx(1)
    assert inputs["x5"] == pytest.approx((0.3 * table.x5).var() / table.y.var(), abs=0.04)
    assert "x1:x2" in sure(fitted, "term")
    assert terms["remainder"] > 0


def test_a_fit_with_a_remainder_is_saved_scored_and_reported(bumpy, tmp_path):
    table, fitted = bumpy
    fitted.save(tmp_path / "fit.nc")
    loaded = pmr.load(tmp_path / "fit.nc")
    assert loaded.model == fitted.model
    assert loaded.predict(table).equals(fitted.predict(table))
    pd.testing.assert_frame_equal(loaded.relevance("term"), fitted.relevance("term"))
    assert fitted.relevance(over=table.head(200))["mean"]["x6"] < 0.01
    fitted.report(tmp_path / "report.html")
    assert "remainder" in (tmp_path / "report.html").read_text()


def test_friedman_has_no_remainder(friedman_fit):
    assert friedman_fit.model.remainder is False


def rough_table(rows=40):
    table = uniform(rng := np.random.default_rng(2), rows, 2)
    return table.assign(y=np.sin(5 * table.x1 * table.x2) + table.x1 + rng.normal(0, 0.2, rows))


def rough_model(**options):
    kernel = pmr.Remainder({"x1": 1.5, "x2": 3.0}, **options)
    return pmr.SparseAnova(order=1, functions=2, remainder=kernel, **PLAIN)


def test_the_remainders_functions_have_its_kernel_as_their_covariance():
    table = prepare(
        pd.concat([rough_table(), rough_table().head(3).eval("y = y + 1")]), "y", groups=False
    )
    kernel = rough_model(nugget=0.3).bind(table).kernel
    points = kernel.features(table.values).T / [1.5, 3.0]
    apart = np.linalg.norm(points[:, None] - points, axis=-1)
    design = kernel.design(table.values)
    np.testing.assert_allclose(design @ design.T, np.exp(-apart) + 0.3 * (apart == 0), atol=1e-5)


@pytest.mark.slow
def test_the_chain_agrees_with_importance_sampling_from_the_prior(fit):
    """Given the hyperparameters, the target is a dense multivariate normal."""
    import pymc as pm

    fitted = fit(rough_table(), model=rough_model(), draws=2000, chains=2)
    names = ["log_term_variance", "decay", "remainder_variance", "noise_variance"]
    drawn = pm.draw([fitted.pymc_model[name] for name in names], 30_000, random_seed=0)
    prior, block = dict(zip(names, drawn, strict=True)), fitted._problem.block
    functions, target, logs = block.functions, fitted.table.standard_target, []
    for variance, noise in zip(
        np.exp(block.log_variance(prior)), prior["noise_variance"], strict=True
    ):
        factor = np.linalg.cholesky(
            (functions.T * variance) @ functions + (noise + 1e-6) * np.eye(40)
        )
        logs.append(
            -np.sum(np.linalg.solve(factor, target) ** 2) / 2 - np.log(factor.diagonal()).sum()
        )
    weight = np.exp(logs - logsumexp(logs))
    for own in (prior, fitted._draws):
        own["is_on"] = 1.0 * (own["log_term_variance"][:, 0] > -5)
    for name in ("remainder_variance", "noise_variance", "is_on"):
        expected, found = weight @ prior[name], fitted._draws[name]
        error = found.std() * np.sqrt(weight @ weight + 1 / 400)
        assert abs(found.mean() - expected) < 4 * error, name


@pytest.mark.parametrize("method", ["laplace", "variational"])
def test_the_approximations_take_a_remainder(fit, method):
    table = rough_table(80)
    exact, other = (fit(table, model=rough_model(), method=m) for m in ("gibbs", method))
    np.testing.assert_allclose(
        other.predict(table)["mean"], exact.predict(table)["mean"], atol=0.15
    )


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: pmr.Remainder({"x1": 0}), "positive numbers"),
        (lambda: pmr.Remainder({"x1": 1}, nugget=-1), "nugget"),
        (lambda: pmr.SparseAnova(remainder=True), "pmr.Remainder"),
        (
            lambda: pmr.SparseAnova(remainder=pmr.Remainder({"z": 1})).build(rough_table(), "y"),
            "'z'",
        ),
        (lambda: pmr.SparseAnova(power=2), "power"),
        (lambda: pmr.SparseAnova(power=0.5, likelihood="poisson"), "unset power"),
        (lambda: pmr.SparseAnova(power=0.5).build(rough_table(), "y"), "positive target"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(pmr.InputError, match=message):
        make()


def test_a_square_root_is_found_and_results_are_in_the_targets_units(fit):
    table = uniform(rng := np.random.default_rng(0), 500, 3)
    fitted = fit(table.assign(y=(4 + 2 * table.x1 + table.x2 + rng.normal(0, 0.25, 500)) ** 2))
    assert fitted.model.power == 0.5
    assert "the square root of y" in str(fitted)
    assert sure(fitted, "term") == {"x1", "x2"}
    row = pd.DataFrame({"x1": [0.5], "x2": [0.0], "x3": [0.0], "y": [26.0]})
    truth = [25 + 0.25**2, *stats.norm.ppf([0.055, 0.945], 5, 0.25) ** 2]
    assert fitted.predict(row).iloc[0][["mean", "lower", "upper"]].tolist() == pytest.approx(
        truth, rel=0.03
    )
    density = stats.norm.logpdf(26**0.5, 5, 0.25) - np.log(2 * 26**0.5)
    assert fitted.log_density(row)[0] == pytest.approx(density, abs=0.15)


@pytest.mark.parametrize("likelihood", ["normal", "lognormal", "poisson"])
def test_a_new_combination_of_inputs_gets_a_sane_mean_and_a_wider_band(fit, likelihood):
    """Two inputs move together, so their difference has a steep effect that the data hardly pin down."""
    rng = np.random.default_rng(0)
    a, gap = rng.uniform(-1, 1, 150), rng.normal(0, 0.02, 150)
    table = pd.DataFrame({"a": a, "b": a + gap, "y": rng.poisson(30 * np.exp(a / 2 + 3 * gap))})
    fitted = fit(table, model=pmr.SparseAnova(likelihood=likelihood))
    usual, new = fitted.predict(pd.DataFrame({"a": [0.0, -0.9], "b": [0.0, 0.9]})).itertuples()
    assert new.mean < 3 * table.y.max()
    assert new.upper - new.lower > 1.5 * (usual.upper - usual.lower)


@pytest.mark.slow
def test_a_new_row_borrows_from_its_stretch_of_an_ordered_table_only_if_it_matches(fit):
    """Towns are listed in turn. Each has its own three attributes, and an effect that follows the order."""
    rng = np.random.default_rng(0)
    town = np.repeat(np.arange(60), 5)
    table = pd.DataFrame(rng.normal(size=(60, 3))[town] + rng.normal(0, 0.02, (300, 3))).add_prefix(
        "t"
    )
    table["x"] = rng.normal(size=300)
    table["y"] = table.x + np.cumsum(rng.normal(0, 0.5, 60))[town] + rng.normal(0, 0.2, 300)
    held = np.arange(300) % 5 == 2
    fitted = fit(
        table[~held], model=pmr.SparseAnova(autocorrelation=True, remainder=False, **PLAIN)
    )
    seen = fitted.predict(table[held])
    assert np.sqrt(np.mean((seen["mean"] - table.y[held]) ** 2)) < 0.5 * (table.y - table.x).std()
    others = fitted.predict(table[held].assign(t0=rng.normal(size=60), t1=rng.normal(size=60)))
    assert others["sd"].median() > 2 * seen["sd"].median()
