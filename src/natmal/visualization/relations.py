"""Analysis and projection of word pairs that may share a relation.

`pairs` has two row indices of `matrix` per pair. A pair's offset is its second vector minus its
first, L2-normalized.
"""

import numpy as np
from numpy.typing import NDArray

from natmal.utils.arrays import Matrix
from natmal.vectors.search import normalize_rows
from natmal.visualization.projection import project_to_2d

_MIN_INLIER_COSINE = 0.2  # Random offsets have a cosine of 0 ± 0.1 in 100 dimensions.


def project_onto_relation_plane(matrix: Matrix, pairs: NDArray[np.intp]) -> Matrix:
    """Return a 2D point per row: x is along the mean offset, and y separates the pairs' midpoints.

    PCA would use both axes for the pairs' topics, and the offsets could be orthogonal to both. Use
    this only for consistent pairs, since a few random offsets also align with their own mean.
    """
    offsets = _compute_offsets(matrix, pairs)
    mean_offset = offsets.mean(axis=0, keepdims=True)
    x_axis = normalize_rows(mean_offset if np.linalg.norm(mean_offset) > 1e-4 else offsets[:1])[0]
    midpoints = matrix[pairs].mean(axis=1)
    midpoints -= midpoints.mean(axis=0)
    midpoints -= np.outer(midpoints @ x_axis, x_axis)
    # The midpoints cluster along their first principal component. Ridge regression on the ranks of
    # that component spaces them evenly.
    ranks = project_to_2d(midpoints, "pca", 0)[:, 0].argsort().argsort() - (len(pairs) - 1) / 2
    gram = midpoints @ midpoints.T
    ridge = (0.1 * gram.diagonal().mean() + 1e-9) * np.eye(len(pairs))
    y_axis = normalize_rows((np.linalg.solve(gram + ridge, ranks) @ midpoints)[None])[0]
    return np.column_stack([matrix @ x_axis, matrix @ y_axis])


def find_outlier_pairs(matrix: Matrix, pairs: NDArray[np.intp]) -> NDArray[np.bool_]:
    """Return a mask of the pairs whose offset has a low cosine with the sum of the others."""
    offsets = _compute_offsets(matrix, pairs)
    cosines = (offsets * normalize_rows(offsets.sum(axis=0) - offsets)).sum(axis=1)
    return np.asarray((cosines < _MIN_INLIER_COSINE) & (len(pairs) > 1))


def compute_mean_offset_cosine(matrix: Matrix, pairs: NDArray[np.intp]) -> float:
    """Return the mean pairwise cosine of the offsets. At least two pairs are required."""
    offsets = _compute_offsets(matrix, pairs)
    return float((offsets @ offsets.T)[np.triu_indices(len(pairs), 1)].mean())


def _compute_offsets(matrix: Matrix, pairs: NDArray[np.intp]) -> Matrix:
    return normalize_rows(matrix[pairs[:, 1]] - matrix[pairs[:, 0]])
