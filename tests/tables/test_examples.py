import numpy as np
import pytest
from sklearn.datasets import make_friedman1

import pymc_relevance as pmr


@pytest.mark.parametrize(
    ("name", "shape", "target"),
    [
        ("auto-mpg", (392, 7), "mpg"),
        ("boston", (506, 13), "medv"),
        ("concrete", (1030, 9), "compressive_strength"),
        ("friedman", (200, 11), "y"),
        ("bishop", (100, 4), "y"),
    ],
)
def test_examples_are_complete(name, shape, target):
    table = pmr.load_example(name)
    assert (table.shape, table.columns[-1]) == (shape, target)
    assert table.notna().all(axis=None)


def test_friedman_is_scikit_learns():
    expected = np.column_stack(make_friedman1(50, 10, noise=1.0, random_state=3))
    np.testing.assert_allclose(pmr.load_example("friedman", rows=50, random_seed=3), expected)


def test_an_unknown_example_suggests_the_nearest():
    with pytest.raises(pmr.InputError, match="Did you mean 'auto-mpg'"):
        pmr.load_example("autompg")
