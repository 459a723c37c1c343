import numpy as np
import pytest
from scipy.spatial import KDTree
from sklearn.decomposition import PCA
from sklearn.manifold import TSNE

from natmal.errors import SettingError
from natmal.visualization.projection import project_to_2d
from natmal.visualization.tsne import PERPLEXITY


def compute_neighbor_recall(rows, points):
    expected, actual = (KDTree(space).query(space, 11)[1][:, 1:] for space in (rows, points))
    return (expected[:, :, None] == actual[:, None]).sum() / expected.size


@pytest.mark.parametrize("row_count", [8, 100])
def test_pca_matches_sklearn(create_clustered_rows, row_count):
    rows = create_clustered_rows(row_count)
    assert np.allclose(project_to_2d(rows, "pca", 0), PCA(2).fit_transform(rows), atol=1e-3)


@pytest.mark.parametrize("row_count", [40, 500])
def test_tsne_neighbor_recall_matches_sklearn(create_clustered_rows, row_count):
    rows = create_clustered_rows(row_count)
    sklearn_points = TSNE(perplexity=PERPLEXITY, max_iter=500, random_state=0).fit_transform(rows)
    recall = compute_neighbor_recall(rows, project_to_2d(rows, "tsne", 0))
    assert recall > compute_neighbor_recall(rows, sklearn_points) - 0.03


def test_tsne_ignores_row_norms(create_clustered_rows):
    rows = create_clustered_rows(60)
    norms = 2 ** np.arange(-30, 30, dtype=np.float32)[:, None]
    assert np.array_equal(project_to_2d(rows, "tsne", 1), project_to_2d(rows * norms, "tsne", 1))


def test_tsne_depends_on_seed(create_clustered_rows):
    rows = create_clustered_rows(60)
    assert not np.array_equal(project_to_2d(rows, "tsne", 1), project_to_2d(rows, "tsne", 2))


@pytest.mark.parametrize("method", ["pca", "tsne"])
@pytest.mark.parametrize(
    "shape", [(1, 1), (1, 5), (2, 5), (3, 1), (4, 5), (5, 2), (17, 1), (60, 3)]
)
def test_project_to_2d_returns_finite_points_for_degenerate_input(
    create_clustered_rows, method, shape
):
    zeros = np.zeros(shape, np.float32)
    for rows in (create_clustered_rows(*shape), zeros, zeros + 1):
        points = project_to_2d(rows, method, 0)
        assert (points.shape, points.dtype) == ((shape[0], 2), np.float32)
        assert np.isfinite(points).all()


def test_project_to_2d_rejects_unknown_method(create_clustered_rows):
    with pytest.raises(SettingError, match="pca, tsne"):
        project_to_2d(create_clustered_rows(5), "umap", 0)
