"""Projection of vectors to two dimensions."""

import numpy as np

from natmal.parameters import create_choice_constraint
from natmal.utils.arrays import Matrix
from natmal.vectors.search import normalize_rows

METHOD_CONSTRAINT = create_choice_constraint("pca", "tsne")


def project_to_2d(matrix: Matrix, method: str, seed: int) -> Matrix:
    """Return a 2D point per row. PCA preserves variance, and t-SNE preserves cosine neighbors."""
    METHOD_CONSTRAINT.check("method", method)
    if method == "pca":
        return _compute_principal_components(matrix)
    unit_rows = normalize_rows(np.asarray(matrix, np.float32))
    points = _compute_principal_components(unit_rows)
    if len(unit_rows) < 4:  # PCA is exact for three points, since they are coplanar.
        return points
    from natmal.visualization import tsne  # Deferred, because it imports Numba.

    # PCA initialization preserves the global structure, and the noise separates identical rows.
    noise = np.random.default_rng(seed).standard_normal(points.shape, np.float32)
    initial_points = 1e-4 * (points / (points.std() or 1) + noise / 10)
    return tsne.optimize_layout(unit_rows, initial_points.astype(np.float32))


def _compute_principal_components(matrix: Matrix) -> Matrix:
    centered = matrix - matrix.mean(axis=0, dtype=np.float64)
    # A tall matrix has the same right singular vectors as its much smaller Gram matrix.
    svd_input = centered.T @ centered if len(centered) > centered.shape[1] else centered
    axes = np.linalg.svd(svd_input, full_matrices=False)[2][:2]
    # The sign of an axis is arbitrary, and would otherwise depend on the LAPACK implementation.
    axes *= np.sign(np.take_along_axis(axes, abs(axes).argmax(axis=1, keepdims=True), axis=1))
    points = np.zeros((len(matrix), 2), np.float32)
    points[:, : len(axes)] = centered @ axes.T
    return points
