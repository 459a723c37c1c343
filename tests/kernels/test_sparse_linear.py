import numpy as np
import pytest
from scipy.sparse import random_array

from natmal.kernels.sparse_linear import KernelCsrMatrix, add_scores, merge_singleton_columns


@pytest.mark.parametrize("width", [1, 3])
def test_scores_of_the_chosen_rows_are_added_to_the_last_columns(width):
    matrix = random_array((30, 20), density=0.1, format="csr", dtype=np.float32, rng=0)
    weights, rows = np.random.default_rng(0).normal(size=(20, width)), np.array([29, 0, 7, 7])
    scores, expected = np.ones((4, 3)), np.ones((4, 3))
    add_scores(KernelCsrMatrix.from_matrix(matrix), rows, weights, scores)
    expected[:, -width:] += matrix.toarray()[rows] @ weights
    np.testing.assert_allclose(scores, expected)


def test_the_lone_columns_of_a_row_become_one():
    matrix = random_array((30, 200), density=0.02, format="csr", rng=0)
    present = matrix.toarray() > 0
    common = present.sum(axis=0) != 1
    columns = np.where(common, np.cumsum(common) - 1, -1).astype(np.int32)
    _, indices, indptr = KernelCsrMatrix.from_matrix(matrix)
    width = merge_singleton_columns(indices, indptr, columns, common.sum())
    assert width == common.sum() + present[:, ~common].any(axis=1).sum() == len(set(columns))
    rows = [row.tolist() for row in np.split(indices, indptr[1:])[:-1]]
    assert rows == [sorted(set(columns[row])) for row in present]
