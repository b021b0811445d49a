import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc_relevance.models.core.log_gamma import LogGamma, StretchedTail
from scipy import stats


@pytest.mark.parametrize("shape", [0.002, 3.0])
def test_density_and_draws_match_scipy(shape):
    reference = stats.loggamma(shape, loc=-np.log(4))
    points = np.array([-900, -3, 0.5])
    with pm.Model():
        variable = LogGamma("x", shape, 4, shape=4000)
    np.testing.assert_allclose(
        pm.logp(variable, np.resize(points, 4000)).eval()[:3], reference.logpdf(points)
    )
    draws = pm.draw(variable, random_seed=0)
    assert stats.kstest(draws, reference.cdf).pvalue > 1e-3


def test_the_stretch_inverts_and_has_the_right_jacobian():
    stretch, u = StretchedTail(knee=-5), pt.dvector()
    inputs = (None, pt.constant(0.01), None)
    x = stretch.backward(u, *inputs)
    outputs = [x, stretch.forward(x, *inputs), stretch.log_jac_det(u, *inputs)]
    evaluate, points = pytensor.function([u], outputs), np.linspace(-8, 25, 12)
    _, back, log_jacobian = evaluate(points)
    slope = (evaluate(points + 1e-6)[0] - evaluate(points - 1e-6)[0]) / 2e-6
    np.testing.assert_allclose(back, points, rtol=1e-6)
    np.testing.assert_allclose(np.exp(log_jacobian), slope, rtol=1e-5)
