"""Linear algebra on the fit's Hessian, which is sparse, symmetric and positive definite."""

import numpy as np
import scipy

from sparring.core.arrays import Floats

MAX_CHOLESKY_ROWS = 500  # past this, conjugate gradients are quicker
MAX_SPARSE_DENSITY = 0.05  # past this share of nonzero entries, a dense product is quicker
RIDGE = 1e-15  # keeps a matrix positive definite where rounding has lost its weakest ties


def solve(matrix: "scipy.sparse.coo_array", target: Floats) -> Floats:
    """Return the `x` for which `matrix @ x` is `target`."""
    solution: Floats
    if len(target) > MAX_CHOLESKY_ROWS:
        jacobi = scipy.sparse.diags_array(1 / matrix.diagonal())
        solution, stalled = scipy.sparse.linalg.cg(matrix.tocsr(), target, rtol=1e-10, M=jacobi)
        if not stalled:
            return solution
    solution = scipy.linalg.cho_solve((_cholesky(matrix), True), target, check_finite=False)
    return solution


def invert(matrix: "scipy.sparse.coo_array") -> Floats:
    """Return the inverse, which is dense."""
    lower, _ = scipy.linalg.lapack.dpotri(_cholesky(matrix), lower=True, overwrite_c=True)
    inverse: Floats = lower.T
    for row in range(1, len(inverse)):  # LAPACK fills only one triangle
        inverse[row, :row] = inverse[:row, row]
    return inverse


def multiply(dense: Floats, matrix: "scipy.sparse.coo_array") -> Floats:
    """Return `dense @ matrix`."""
    is_sparse = matrix.nnz < MAX_SPARSE_DENSITY * dense.size
    return np.ascontiguousarray(dense @ (matrix.tocsr() if is_sparse else matrix.toarray()))


def _cholesky(matrix: "scipy.sparse.coo_array") -> Floats:
    dense = matrix.toarray(order="F")
    dense[np.diag_indices_from(dense)] *= 1 + RIDGE
    return np.asarray(scipy.linalg.cholesky(dense, lower=True, overwrite_a=True))
