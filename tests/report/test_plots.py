import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.text import Text

import pymc_relevance as pmr


def texts(drawn):
    """Draws the figure, which is when Matplotlib would choke on a name, or fail to lay it out."""
    figure = np.ravel([drawn])[0].figure
    figure.draw_without_rendering()
    return [own.get_text() for own in figure.findobj(Text) if own.get_text()]


def every_plot(fitted, inputs=None):
    plots = [
        pmr.plot_relevance,
        pmr.plot_rank_probabilities,
        pmr.plot_interactions,
        pmr.plot_effects,
    ]
    if fitted.method == "gibbs":
        plots += [pmr.plot_trace, pmr.plot_chain_ranks]
    if isinstance(fitted.model, pmr.ArdNetwork):
        plots.append(pmr.plot_hinton)
    drawn = [plot(fitted, inputs=inputs) for plot in plots]
    drawn.append(pmr.plot_relevance(fitted, "term", inputs=inputs))
    if inputs is None:
        drawn += [pmr.plot_predictions(fitted), pmr.plot_loo_pit(fitted)]
        drawn += [pmr.plot_objective(fitted)] if fitted.method != "gibbs" else []
        drawn += [pmr.plot_search_path(fitted)] if hasattr(fitted, "basis") else []
    return drawn


@pytest.mark.parametrize(
    "name", ["SparseAnova", "ArdNetwork", "Supanova", "RelevanceVectorMachine"]
)
@pytest.mark.parametrize("case", ["one input", "no term"])
def test_every_plot_draws_at_the_edges(quick_fit, small, name, case):
    noise = small.assign(y=np.random.default_rng(3).normal(size=40))
    fitted = quick_fit(small[["a", "y"]] if case == "one input" else noise, name)
    assert all(map(texts, every_plot(fitted)))


@pytest.mark.parametrize("name", ["SparseAnova", "ArdNetwork", "Supanova"])
def test_every_plot_draws_any_subset(quick_fit, small, name):
    fitted = quick_fit(small, name)
    for inputs in (["b"], ["c", "a"]):
        shown = {own for drawn in every_plot(fitted, inputs) for own in texts(drawn)}
        assert shown & set("abc") == set(inputs)
        plt.close("all")
    with pytest.raises(pmr.InputError, match="no input 'd'"):
        pmr.plot_relevance(fitted, inputs=["d"])


def test_names_stay_text_in_every_kind_of_effect(quick_fit, awkward):
    fitted, names = quick_fit(awkward), list(awkward.columns[:-1])
    terms = [
        *([name] for name in names),
        *(term for term in fitted.terms.values() if len(term) > 1),
    ]
    assert max(map(len, terms)) == 3
    shown = [own for term in terms for own in texts(pmr.plot_effect(fitted, term))]
    assert {r"\$x_1\$", r"\$\oops{\$", "=SUM(A1)", "a & b", "(missing)", "NOT CONVERGED"} <= set(
        shown
    )


def test_plots_draw_the_tables_numbers_on_the_axes_given(small_fit):
    first, second = plt.subplots(1, 2)[1]
    assert pmr.plot_relevance(small_fit, ax=first) is first
    table = small_fit.relevance()
    np.testing.assert_allclose(first.collections[1].get_offsets()[:, 0], table["mean"])
    np.testing.assert_allclose(
        np.array(first.collections[0].get_segments())[..., 0], table[["lower", "upper"]]
    )
    assert pmr.plot_effect(small_fit, "a", ax=second) is second
    np.testing.assert_allclose(second.lines[1].get_xydata(), small_fit.effect("a")[["a", "mean"]])


def test_a_surface_fades_where_there_are_no_rows(quick_fit):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.random(300)})
    table["b"] = table.a + rng.normal(0, 0.05, 300)
    fitted = quick_fit(table.assign(y=table.a * table.b + rng.normal(0, 0.1, 300)))
    grid, support = fitted.effect("a:b"), fitted.support("a:b")
    apart = (grid.a - grid.b).abs()
    assert support[apart < 0.05].min() > 0.9
    assert support[apart > 0.5].max() < 0.01
    colours = pmr.plot_effect(fitted, "a:b").collections[0].get_array()
    assert colours[0, -1, :3].min() > 0.93


def test_a_plot_that_the_fit_cannot_give_says_why(small_fit):
    for plot in (pmr.plot_hinton, pmr.plot_search_path, pmr.plot_objective, pmr.plot_energy):
        with pytest.raises(pmr.InputError, match=r"ArdNetwork|no search|sampler|nuts"):
            plot(small_fit)


def test_names_that_differ_get_labels_that_differ(quick_fit, small):
    long = [f"concentration of the dissolved {own} in the upper layer of the lake" for own in "XY"]
    table = small.assign(**{"a:b": small.a**2, long[0]: small.b**2, long[1]: small.b.diff()})
    fitted = quick_fit(table[[*table.columns.drop("y"), "y"]])
    assert fitted.terms["`a:b`"] == ("a:b",)
    assert fitted.terms["a:b"] == ("a", "b")
    assert fitted.relevance(by="term").index.is_unique
    assert {"a", "b"} <= set(fitted.effect("a:b").columns)
    labels = [own.get_text() for own in pmr.plot_relevance(fitted).get_yticklabels()]
    assert len(set(labels)) == 6
    assert len({ax.get_xlabel() for ax in pmr.plot_effects(fitted, long).axes}) == 2
    assert all(name in repr(fitted) for name in long)
    assert all(name in fitted._repr_html_() for name in long)


def test_a_time_axis_is_in_the_columns_own_zone(quick_fit):
    at = pd.date_range("2024-05-01", periods=48, freq="30min", tz="Asia/Tokyo")
    noise = np.random.default_rng(0).normal(0, 0.02, 48)
    table = pd.DataFrame({"at": at, "y": np.sin(np.arange(48) * np.pi / 48) + noise})
    effect = (fitted := quick_fit(table, time=False)).effect("at")
    assert effect["at"][effect["mean"].idxmax()].hour in (11, 12)
    ax = pmr.plot_effect(fitted, "at")
    assert "Asia/Tokyo" in ax.get_xlabel()
    assert ax.xaxis.get_major_formatter().format_data_short(ax.lines[1].get_xydata()[0, 0]) == (
        "2024-05-01 00:00:00"
    )
