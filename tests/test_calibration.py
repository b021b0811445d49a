import pytest
from calibration import joint_test, ranks_p_value


@pytest.mark.parametrize(
    ("name", "method", "tables"),
    [
        ("SparseAnova", "gibbs", 100),
        ("SparseAnova", "nuts", 25),
        ("ArdGaussianProcess", "nuts", 25),
    ],
)
@pytest.mark.slow
def test_the_truths_rank_is_uniform(name, method, tables):
    assert ranks_p_value(name, method, tables) > 0.002


@pytest.mark.parametrize("path", ["bernoulli, groups", "censored student-t, groups"])
@pytest.mark.slow
@pytest.mark.longest
def test_the_truths_rank_is_uniform_under_other_likelihoods(path):
    """benchmarks/calibration.py has every likelihood, and more tables."""
    assert ranks_p_value("SparseAnova", "gibbs", 25, path) > 0.002


@pytest.mark.slow
def test_gibbs_keeps_the_joint_distribution_and_a_planted_error_does_not():
    assert joint_test(8000) < 4.5 < joint_test(8000, planted=True)
