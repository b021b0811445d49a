"""SciPy's BLAS and LAPACK, callable from cached Numba code.

Numba offers no triangular routines, and cannot cache a function that holds a pointer, so each
routine is linked by name. Arrays are C-ordered, and a symmetric or triangular matrix lives in its
lower triangle: Fortran sees that as the upper triangle of the transpose.
"""

import re
from importlib import import_module
from typing import Any

import numpy as np
from llvmlite.binding import add_symbol
from numba import types
from numba.extending import get_cython_function_address, intrinsic

from .compiling import compiled


def _check_integers(signature: str) -> None:
    """`signature` is a routine's C declaration. Every routine here takes a size."""
    if not re.search(r"[ (]int \*", signature):
        raise ImportError(
            "This SciPy was built for a BLAS with 64-bit integers (ILP64), which pymc-relevance "
            "cannot call. Install a standard build of SciPy, such as the one from PyPI."
        )


@intrinsic
def _keep_alive(typing_context: Any, arrays: Any) -> Any:
    """A use of a tuple of arrays. Numba frees an array after its last use, and an address is none."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return context.get_dummy_value()

    return types.void(arrays), build


def _link(library: str, name: str, arguments: int) -> Any:
    symbol = f"pymc_relevance_{name}"
    _check_integers(str(import_module(f"scipy.linalg.cython_{library}").__pyx_capi__[name]))
    add_symbol(symbol, get_cython_function_address(f"scipy.linalg.cython_{library}", name))
    return types.ExternalFunction(symbol, types.void(*[types.uintp] * arguments))


_potrf = _link("lapack", "dpotrf", 5)
_trtri = _link("lapack", "dtrtri", 6)
_potri = _link("lapack", "dpotri", 5)
_trsm = _link("blas", "dtrsm", 11)
_syrk = _link("blas", "dsyrk", 10)

_UPPER, _LEFT, _NO, _TRANSPOSE = (ord(letter) for letter in "ULNT")
# Up to this size, plain loops are quicker than LAPACK, which copies its arguments into blocks.
_SMALL = 128
_STRIP = 64  # rows


@compiled
def _pack(*integers: int) -> np.ndarray:
    """Fortran takes every argument by address. Entry i of the result is at its start + 4 i."""
    return np.array(integers, dtype=np.int32)


@compiled
def _eliminate(factor: np.ndarray, column: int, rows: np.ndarray, first: int) -> None:
    """One column of a forward substitution, in the rows from `first` on. Four rows share each load."""
    j, scale, start = np.uint64(column), 1 / factor[column, column], first
    while start + 4 <= len(rows):
        p, q, r, s = (
            np.uint64(start),
            np.uint64(start + 1),
            np.uint64(start + 2),
            np.uint64(start + 3),
        )
        a, b, c, d = rows[p, j], rows[q, j], rows[r, j], rows[s, j]
        for k in range(j):
            a -= rows[p, k] * factor[j, k]
            b -= rows[q, k] * factor[j, k]
            c -= rows[r, k] * factor[j, k]
            d -= rows[s, k] * factor[j, k]
        rows[p, j], rows[q, j], rows[r, j], rows[s, j] = a * scale, b * scale, c * scale, d * scale
        start += 4
    for i in range(np.uint64(start), np.uint64(len(rows))):
        total = rows[i, j]
        for k in range(j):
            total -= rows[i, k] * factor[j, k]
        rows[i, j] = total * scale


@compiled
def cholesky(matrix: np.ndarray) -> bool:
    """Overwrite the lower triangle with its Cholesky factor. False if it has none."""
    size = len(matrix)
    if size > _SMALL:
        packed = _pack(_UPPER, size, 0)
        at = packed.ctypes.data
        _potrf(at, at + 4, matrix.ctypes.data, at + 4, at + 8)
        return packed[2] == 0
    for j in range(size):
        pivot = matrix[j, j]
        for k in range(j):
            pivot -= matrix[j, k] * matrix[j, k]
        if not pivot > 0:
            return False
        matrix[j, j] = np.sqrt(pivot)
        _eliminate(matrix, j, matrix, j + 1)
    return True


@compiled
def solve_lower(factor: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with factor^-1 vector."""
    for i in range(len(vector)):
        total = vector[i]
        for k in range(i):
            total -= factor[i, k] * vector[k]
        vector[i] = total / factor[i, i]


@compiled
def solve_transposed(factor: np.ndarray, vector: np.ndarray) -> None:
    """Overwrite `vector` with factor^-T vector."""
    for i in range(len(vector) - 1, -1, -1):
        solved = vector[i] / factor[i, i]
        vector[i] = solved
        for k in range(i):
            vector[k] -= factor[i, k] * solved


@compiled
def solve_rows(factor: np.ndarray, rows: np.ndarray) -> None:
    """Overwrite each row r with factor^-1 r."""
    if len(factor) <= _SMALL:
        for j in range(len(factor)):
            _eliminate(factor, j, rows, 0)
        return
    one = np.ones(1)
    packed = _pack(_LEFT, _UPPER, _TRANSPOSE, _NO, len(factor), len(rows))
    at = packed.ctypes.data
    left, right = factor.ctypes.data, rows.ctypes.data
    if rows.size:
        size = at + 16
        _trsm(at, at + 4, at + 8, at + 12, size, at + 20, one.ctypes.data, left, size, right, size)
    _keep_alive((packed, one, factor, rows))  # type: ignore[call-arg]


@compiled
def lower_gram_of(rows: np.ndarray) -> np.ndarray:
    """The lower triangle of rows @ rows.T. The upper one is left unset."""
    rows = np.ascontiguousarray(rows)
    size = len(rows)
    if not rows.size:
        return np.zeros((size, size))
    gram, scalars = np.empty((size, size)), np.array([1.0, 0.0])
    packed = _pack(_UPPER, _TRANSPOSE, size, rows.shape[1])
    at, one, into = packed.ctypes.data, scalars.ctypes.data, gram.ctypes.data
    _syrk(at, at + 4, at + 8, at + 12, one, rows.ctypes.data, at + 12, one + 8, into, at + 8)
    _keep_alive((packed, scalars, rows))  # type: ignore[call-arg]
    return gram


@compiled
def mirror(matrix: np.ndarray) -> np.ndarray:
    """Copy the lower triangle into the upper one, in strips that stay in the cache."""
    size = len(matrix)
    for first in range(0, size, _STRIP):
        last = np.uint64(min(first + _STRIP, size))
        for j in range(last):
            for i in range(np.uint64(max(first, int(j))), last):
                matrix[j, i] = matrix[i, j]
    return matrix


@compiled
def invert_lower(factor: np.ndarray) -> bool:
    """Overwrite a Cholesky factor with its inverse."""
    packed = _pack(_UPPER, _NO, len(factor), 0)
    at = packed.ctypes.data
    if len(factor):
        _trtri(at, at + 4, at + 8, factor.ctypes.data, at + 8, at + 12)
    return packed[3] == 0


@compiled
def invert_from_factor(factor: np.ndarray) -> bool:
    """Overwrite a Cholesky factor with the inverse of its matrix, in both triangles."""
    packed = _pack(_UPPER, len(factor), 0)
    at = packed.ctypes.data
    _potri(at, at + 4, factor.ctypes.data, at + 4, at + 8)
    mirror(factor)
    return packed[2] == 0
