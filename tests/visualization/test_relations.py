import numpy as np
import pytest

from natmal.visualization.projection import project_to_2d
from natmal.visualization.relations import (
    compute_mean_offset_cosine,
    find_outlier_pairs,
    project_onto_relation_plane,
)

PAIRS = np.arange(16).reshape(2, 8).T


def create_pair_matrix():
    """Return 8 pairs whose topics differ far more than the two words of a pair."""
    rng = np.random.default_rng(0)
    topics, offset = rng.normal(size=(8, 100)), 0.3 * rng.normal(size=100)
    return np.float32(np.vstack([topics, topics + offset + 0.1 * rng.normal(size=(8, 100))]))


def compute_arrows(points, pairs=PAIRS):
    return (points[pairs[:, 1]] - points[pairs[:, 0]]) / np.ptp(points, axis=0)


def test_relation_plane_shows_parallel_arrows_that_pca_hides():
    points = project_onto_relation_plane(create_pair_matrix(), PAIRS)
    dx, dy = compute_arrows(points).T
    assert dx.min() > 0.4
    assert np.abs(dy).max() < 0.05
    assert np.diff(np.sort(points[:8, 1])).min() > 0.05 * np.ptp(points[:, 1])
    assert np.abs(compute_arrows(project_to_2d(create_pair_matrix(), "pca", 0))).max() < 0.1


def test_relation_plane_reverses_arrow_of_reversed_pair():
    pairs = np.vstack([PAIRS[:-1], PAIRS[-1, ::-1]])
    dx = compute_arrows(project_onto_relation_plane(create_pair_matrix(), pairs), pairs)[:, 0]
    assert np.sign(dx).tolist() == [1] * 7 + [-1]


def test_mean_offset_cosine_separates_related_from_random_pairs():
    random_matrix = np.float32(np.random.default_rng(0).normal(size=(16, 100)))
    assert compute_mean_offset_cosine(create_pair_matrix(), PAIRS) > 0.75
    assert compute_mean_offset_cosine(random_matrix, PAIRS) == pytest.approx(0, abs=0.05)


def test_find_outlier_pairs_detects_different_relation():
    matrix = create_pair_matrix()
    matrix[15] = matrix[7] + np.random.default_rng(1).normal(0, 0.3, 100)
    assert find_outlier_pairs(matrix, PAIRS).tolist() == [False] * 7 + [True]
    assert not find_outlier_pairs(matrix, PAIRS[-1:]).any()


@pytest.mark.parametrize("pairs", [[[0, 1]], [[0, 1], [1, 0]]])
def test_relation_plane_supports_single_pair(pairs):
    points = project_onto_relation_plane(create_pair_matrix()[:2], np.array(pairs))
    assert points[1, 0] > points[0, 0]
    assert points[1, 1] == pytest.approx(points[0, 1], abs=1e-3)
