import numpy as np
import pytest
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

import pymc_relevance as pmr

pytestmark = pytest.mark.filterwarnings("ignore::pymc_relevance.ConvergenceWarning")
QUICK = {"draws": 20, "tune": 20, "chains": 1, "random_state": 0}


@parametrize_with_checks([pmr.RelevanceRegressor(**QUICK), pmr.RelevanceClassifier(**QUICK)])
def test_scikit_learns_checks(estimator, check):
    check(estimator)


def test_it_selects_friedmans_inputs_in_a_pipeline():
    x = pmr.load_example("friedman")
    y = x.pop("y")
    selector = SelectFromModel(pmr.RelevanceRegressor(**QUICK), threshold=0.02)
    pipeline = make_pipeline(StandardScaler(), selector, LinearRegression()).fit(x, y)
    assert list(pipeline[:-1].get_feature_names_out()) == ["x1", "x2", "x3", "x4", "x5"]
    assert cross_val_score(pmr.RelevanceRegressor(**QUICK), x, y, cv=3).mean() > 0.9


def test_the_classifier_takes_labels_and_gaps(small):
    x, y = (
        small.drop(columns="y").assign(b=small.b.where(small.b > 0.1)),
        np.where(small.a > 0.5, "hi", "lo"),
    )
    classifier = pmr.RelevanceClassifier(**QUICK).fit(x, y)
    assert classifier.score(x, y) > 0.9
    assert classifier.feature_importances_.argmax() == 0
