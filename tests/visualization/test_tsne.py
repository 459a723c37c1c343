import numpy as np
from sklearn.manifold._t_sne import _joint_probabilities_nn
from sklearn.neighbors import kneighbors_graph

from natmal.visualization import tsne


def test_compute_affinities_matches_sklearn(create_clustered_rows):
    rows = create_clustered_rows(200)
    squared_distances = kneighbors_graph(rows, 3 * tsne.PERPLEXITY, mode="distance").power(2)
    expected = _joint_probabilities_nn(squared_distances, tsne.PERPLEXITY, 0).toarray()
    assert np.allclose(tsne.compute_affinities(rows).toarray(), expected, rtol=0.01, atol=1e-7)


def test_barnes_hut_tree_approximates_exact_repulsion():
    points = np.random.default_rng(0).normal(0, 15, (1000, 2)).astype(np.float32)
    deltas = points[:, None] - points
    q = 1 / (1 + (deltas**2).sum(axis=2))
    expected = np.einsum("ij,ijk->ik", q**2, deltas) / (q.sum() - len(points))
    actual = tsne.BarnesHutTree(points).compute_forces(points)
    assert np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 0.02
