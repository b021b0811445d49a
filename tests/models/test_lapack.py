import numpy as np
import pytest
from pymc_relevance.models.algebra.lapack import _check_integers, cholesky, solve_rows


def test_a_scipy_with_wide_blas_integers_is_refused():
    _check_integers('<capsule object "void (char *, int *, __pyx_t_d *, int *, int *)">')
    for wide in ("int64_t", "__pyx_t_5scipy_6linalg_11cython_blas_blas_int", "long"):
        with pytest.raises(ImportError, match="64-bit"):
            _check_integers(f'<capsule object "void (char *, {wide} *, __pyx_t_d *, {wide} *)">')


@pytest.mark.parametrize("size", [1, 3, 4, 9, 38, 128, 129])
def test_factors_and_solves_match_numpy_on_both_sides_of_the_switch_to_lapack(size):
    rng = np.random.default_rng(size)
    matrix = np.cov(rng.normal(size=(size, 2 * size + 2))) + np.eye(size)
    expected, rows = np.linalg.cholesky(matrix), rng.normal(size=(7, size))
    factor = matrix.copy()
    assert cholesky(factor)
    np.testing.assert_allclose(np.tril(factor), expected, atol=1e-12)
    solve_rows(factor, solved := rows.copy())
    np.testing.assert_allclose(solved @ expected.T, rows, atol=1e-12)
    assert not cholesky(-matrix)
