import pytest
from pymc_relevance.models.algebra.lapack import _check_integers


def test_a_scipy_with_wide_blas_integers_is_refused():
    _check_integers('<capsule object "void (char *, int *, __pyx_t_d *, int *, int *)">')
    for wide in ("int64_t", "__pyx_t_5scipy_6linalg_11cython_blas_blas_int", "long"):
        with pytest.raises(ImportError, match="64-bit"):
            _check_integers(f'<capsule object "void (char *, {wide} *, __pyx_t_d *, {wide} *)">')
