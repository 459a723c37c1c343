"""Linear support vector machines with a separate L2 penalty per feature."""

from collections.abc import Callable

import numpy as np

from natmal.kernels.memory_layout import aligned_zeros
from natmal.kernels.simd import create_lanes
from natmal.kernels.sparse_linear import (
    INVERSE_PENALTY,
    WEIGHT,
    KernelCsrMatrix,
    run_coordinate_descent,
)
from natmal.utils.arrays import Float32Array, Int64Array

_TOLERANCE = 0.03  # on the root mean square of the dual gradients; the margin is 1
_MAX_EPOCH_COUNT = 200
_FULL_EPOCH_INTERVAL = 4


def fit_svms(
    matrix: KernelCsrMatrix,
    row_indices: Int64Array,
    signs: Float32Array,
    inverse_penalties: Float32Array,
    is_cancelled: Callable[[], bool] = lambda: False,
) -> Float32Array:
    """Minimize `sum(weights**2 / inverse_penalties)` plus the squared hinge loss.

    This equals `LinearSVC(C=0.5)` on features scaled by `sqrt(inverse_penalties)`. The result has
    one row per feature and a last row for the bias. It has one column per binary SVM, as do
    `signs` and `inverse_penalties`. The SVMs share each epoch, and their count is a power of two.
    """
    svm_count = signs.shape[1]
    parameters = aligned_zeros(2 * inverse_penalties.size).reshape(-1, 2, svm_count)
    parameters[:, INVERSE_PENALTY] = inverse_penalties
    signs = np.ascontiguousarray(signs)
    duals, gradients = np.zeros_like(signs), np.zeros_like(signs)
    rng, active_rows, lanes = np.random.default_rng(0), row_indices, create_lanes(svm_count)
    for epoch in range(1, _MAX_EPOCH_COUNT + 1):
        order = rng.permutation(active_rows)
        run_coordinate_descent(matrix, order, signs, parameters, duals, gradients, lanes)
        # Shrinking: skip rows that satisfy every margin and have zero duals until a full epoch.
        active_gradients = gradients.take(active_rows, 0)
        is_active = (duals.take(active_rows, 0) > 0) | (active_gradients < 0)
        excess = active_gradients * active_gradients - _TOLERANCE**2
        has_converged = np.einsum("rm,rm->m", excess, is_active).max() <= 0
        if (has_converged and len(active_rows) == len(row_indices)) or is_cancelled():
            break
        needs_full_epoch = has_converged or epoch % _FULL_EPOCH_INTERVAL == 0
        active_rows = row_indices if needs_full_epoch else active_rows[is_active.any(axis=1)]
    return parameters[:, WEIGHT]
