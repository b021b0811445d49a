import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from pymc_relevance.models.algebra.vector_math import exp_in_place, tanh_in_place


@given(st.lists(st.floats(-1e6, 299), min_size=1, max_size=40))
def test_exp_and_tanh_match_numpy(numbers):
    exp, tanh = np.array(numbers), np.array(numbers)
    exp_in_place(exp)
    tanh_in_place(tanh)
    np.testing.assert_allclose(exp, np.exp(numbers), rtol=1e-14, atol=1e-130)
    np.testing.assert_allclose(tanh, np.tanh(numbers), atol=1e-15)
