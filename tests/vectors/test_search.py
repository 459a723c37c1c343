import numpy as np
import pytest

from natmal.vectors import search


@pytest.mark.parametrize(
    ("row_count", "neighbor_count"), [(4, 3), (46, 45), (103, 45), (300, 1), (701, 45)]
)
def test_build_neighbor_graph_matches_brute_force(row_count, neighbor_count):
    rows = search.normalize_rows(np.random.default_rng(0).standard_normal((row_count, 16), "f4"))
    indices, cosines = search.build_neighbor_graph(rows, neighbor_count)
    all_cosines = rows @ rows.T - 3 * np.eye(row_count)
    assert np.allclose(np.sort(cosines), np.sort(all_cosines)[:, -neighbor_count:], atol=1e-5)
    assert np.allclose(np.take_along_axis(all_cosines, indices, 1), cosines, atol=1e-5)
