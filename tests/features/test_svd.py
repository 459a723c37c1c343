import numpy as np
import pytest
from scipy import sparse

from natmal.features.svd import compute_svd


def create_sparse_matrix(row_count, column_count, density=0.02):
    matrix = sparse.random_array(
        (row_count, column_count), density=density, random_state=1
    ).toarray()
    return matrix / np.arange(1, column_count + 1) ** 0.3


def decompose_matrix(matrix, dim, thread_count=2):
    blocks = [sparse.csr_array(rows, dtype=np.float32) for rows in np.array_split(matrix, 5)]
    return compute_svd(blocks, dim, np.random.default_rng(0), thread_count)


MATRICES = {
    "tiny": lambda: create_sparse_matrix(6, 4, 0.8),
    "narrow": lambda: create_sparse_matrix(900, 70),
    "tall": lambda: create_sparse_matrix(1500, 700),
    "wide": lambda: create_sparse_matrix(200, 2500),
    "of low rank": lambda: np.tile(create_sparse_matrix(7, 900, 0.3), (20, 1)),
    "with repeated values": lambda: np.diag(np.repeat([3.0, 2, 1], [45, 300, 400])),
    "with one entry": lambda: np.pad([[2.0]], (0, 700)),
}


@pytest.mark.parametrize("dim", [1, 50])
@pytest.mark.parametrize("name", MATRICES)
def test_singular_triplets_match_lapack(name, dim):
    matrix = MATRICES[name]()
    values, vectors = decompose_matrix(matrix, dim)
    expected = np.pad(np.linalg.svd(matrix, compute_uv=False), (0, dim))[:dim]
    np.testing.assert_allclose(values, expected, rtol=0.01, atol=1e-9)
    np.testing.assert_allclose(vectors.T @ vectors, np.diag(values > 0), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(matrix @ vectors, axis=0), values, rtol=1e-3)


def test_largest_entry_of_each_vector_is_positive():
    vectors = decompose_matrix(create_sparse_matrix(300, 90, 0.2), 20)[1]
    np.testing.assert_array_equal(vectors.max(axis=0), abs(vectors).max(axis=0))


def test_result_is_independent_of_thread_count():
    matrix = create_sparse_matrix(400, 4500, 0.3)
    assert (
        decompose_matrix(matrix, 8, thread_count=1)[1].tobytes()
        == decompose_matrix(matrix, 8, thread_count=3)[1].tobytes()
    )
