import numpy as np
import pytest
from scipy.sparse import random_array

from natmal.kernels import tsne


def create_points(point_count):
    points = np.random.default_rng(point_count).normal(0, 5, (point_count, 2)).astype(np.float32)
    deltas = points[:, None] - points.astype(np.float64)
    return points, deltas, 1 / (1 + (deltas**2).sum(axis=2))


def test_compute_attraction_matches_formula():
    points, deltas, q = create_points(50)
    affinities = random_array((50, 50), density=0.2, format="csr", dtype=np.float32, random_state=0)
    forces = np.empty_like(points)
    tsne.compute_attraction(points, affinities.data, affinities.indices, affinities.indptr, forces)
    assert np.allclose(forces, np.einsum("ij,ijk->ik", affinities.toarray() * q, deltas), atol=1e-5)


@pytest.mark.parametrize(
    ("point_count", "leaf_count"), [(2, 1), (16, 1), (17, 2), (33, 4), (300, 32)]
)
def test_compute_repulsion_with_zero_tolerance_matches_formula(point_count, leaf_count):
    points, deltas, q = create_points(point_count)
    nodes, forces = (
        np.empty((2 * leaf_count, tsne.NODE_FIELD_COUNT), np.float32),
        np.empty_like(points),
    )
    q_sum = tsne.compute_repulsion(points, 0.0, nodes, np.zeros(48, np.float32), forces)
    assert q_sum == pytest.approx(q.sum() - point_count, rel=1e-4)
    assert np.allclose(forces, np.einsum("ij,ijk->ik", q**2, deltas), atol=1e-5)
