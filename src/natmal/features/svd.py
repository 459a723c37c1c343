"""The largest singular values of a sparse matrix A, by block Lanczos on A.T @ A.

The work is partitioned identically for any number of threads, so that number changes no result.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from threadpoolctl import ThreadpoolController

from natmal.kernels.gram import PANEL_WIDTH, add_gram_product
from natmal.kernels.memory_layout import aligned_zeros
from natmal.utils.arrays import Float32Array, Float64Array
from natmal.utils.progress import show_progress

type RowBlocks = Sequence[csr_array]  # A float32 matrix, split by rows.

_CONVERGENCE_TOLERANCE = 6e-3  # The largest relative growth of a singular value between checks.
_RANK_TOLERANCE = 1e-6  # float32 cannot distinguish this fraction of the top eigenvalue from 0.
_MAX_EXACT_COLUMN_COUNT = 512
_CHUNK_ROW_COUNT = 2048
_MAX_PARTITION_COUNT = 16

# Finding the thread pools takes longer than a small SVD.
_get_thread_pools = cache(ThreadpoolController)


def estimate_memory(column_count: int, dim: int) -> int:
    """Return the peak bytes of `compute_svd` and its result, excluding the matrix."""
    capacity = _compute_basis_capacity(column_count, dim)
    floats_per_column = capacity + 2 * dim + PANEL_WIDTH * (_MAX_PARTITION_COUNT + 1)
    return 4 * column_count * floats_per_column + 32 * capacity**2


def compute_svd(
    blocks: RowBlocks, dim: int, rng: np.random.Generator, thread_count: int
) -> tuple[Float32Array, Float32Array]:
    """Return the `dim` largest singular values, and the right singular vectors as columns.

    Both are zero beyond the rank of the matrix. Each vector's largest entry is positive.
    """
    column_count = blocks[0].shape[1]
    with (
        _get_thread_pools().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(thread_count) as pool,  # One pool serves hundreds of short steps.
        show_progress("Decomposing", None, "directions") as advance,
    ):
        basis = _KrylovBasis(blocks, _compute_basis_capacity(column_count, dim), pool)
        previous_values, next_check_size = np.zeros(dim), dim
        for size in basis.iter_expansions(rng):
            advance(PANEL_WIDTH)
            if size >= next_check_size and basis.capacity < column_count:
                values = basis.compute_singular_values(dim)
                if (values - previous_values <= _CONVERGENCE_TOLERANCE * values).all():
                    break
                previous_values, next_check_size = values, size + max(2 * PANEL_WIDTH, dim // 3)
        values, ritz_coefficients = basis.compute_ritz_pairs(dim)
        vectors = basis.combine_rows(ritz_coefficients)
    vectors *= np.where(vectors.max(axis=0) < -vectors.min(axis=0), -1, 1).astype(np.float32)
    return values.astype(np.float32), vectors


def _compute_basis_capacity(column_count: int, dim: int) -> int:
    """Return the maximum basis size. With one vector per column, the result is exact."""
    capacity = max(_MAX_EXACT_COLUMN_COUNT, PANEL_WIDTH * math.ceil(6 * dim / PANEL_WIDTH + 8))
    return min(column_count, capacity)


class _KrylovBasis:
    """Orthonormal rows Q, and the lower triangle of Q @ A.T @ A @ Q.T."""

    def __init__(self, blocks: RowBlocks, capacity: int, pool: ThreadPoolExecutor) -> None:
        self.capacity, self._size, self._pool = capacity, 0, pool
        self._column_count = column_count = blocks[0].shape[1]
        self._rows = np.empty((capacity, column_count), np.float32)  # Paged in as it fills.
        self._projection = np.zeros((capacity, capacity))
        # Each partition accumulates its own panel, whose cost must be small relative to its rows.
        max_useful_count = sum(block.nnz for block in blocks) // (16 * column_count)
        partition_count = min(max(max_useful_count, 1), len(blocks), _MAX_PARTITION_COUNT)
        self._partitions = [blocks[index::partition_count] for index in range(partition_count)]
        panels = aligned_zeros((partition_count + 1) * column_count * PANEL_WIDTH)
        panels = panels.reshape(-1, column_count, PANEL_WIDTH)
        self._panel, self._partial_sums = panels[0], panels[1:]

    def iter_expansions(self, rng: np.random.Generator) -> Iterator[int]:
        """Add one panel of vectors at a time, and yield the size of the basis."""
        panel = self._panel
        for start, size in pairwise([*range(0, self.capacity, PANEL_WIDTH), self.capacity]):
            if self.capacity == self._column_count:
                panel[:] = np.eye(self._column_count, PANEL_WIDTH, -start, np.float32)
            else:
                self._orthonormalize_panel(rng)
            self._rows[start:size], self._size = panel.T[: size - start], size
            self._multiply_panel()
            self._projection[start:size, :size] = self._orthogonalize_panel().T[: size - start]
            yield size

    def compute_singular_values(self, dim: int) -> Float64Array:
        eigenvalues = np.linalg.eigvalsh(self._projection[: self._size, : self._size])
        return _convert_eigenvalues(eigenvalues, dim)

    def compute_ritz_pairs(self, dim: int) -> tuple[Float64Array, Float32Array]:
        """Return the singular values, and the coefficients of their vectors in the basis."""
        eigenvalues, eigenvectors = np.linalg.eigh(self._projection[: self._size, : self._size])
        values = _convert_eigenvalues(eigenvalues, dim)
        rank = int(np.count_nonzero(values))
        coefficients = eigenvectors[:, ::-1][:, :rank].astype(np.float32)
        return values, np.pad(coefficients, ((0, 0), (0, dim - rank)))

    def combine_rows(self, coefficients: Float32Array) -> Float32Array:
        rows = self._rows[: self._size]
        vectors = np.empty((self._column_count, coefficients.shape[1]), np.float32)
        self._map_chunks(lambda span: np.matmul(rows[:, span].T, coefficients, out=vectors[span]))
        return vectors

    def _multiply_panel(self) -> None:
        """Replace the panel by A.T @ A @ panel."""
        panel, partial_sums = self._panel, self._partial_sums

        def multiply_partition(index: int) -> None:
            partial_sums[index] = 0
            for rows in self._partitions[index]:
                add_gram_product(rows.data, rows.indices, rows.indptr, panel, partial_sums[index])

        self._map_jobs(multiply_partition, range(len(self._partitions)))
        self._map_chunks(lambda span: partial_sums[:, span].sum(axis=0, out=panel[span]))

    def _orthogonalize_panel(self) -> Float32Array:
        """Subtract the panel's projection on the basis, and return its coefficients."""
        rows, panel = self._rows[: self._size], self._panel
        products = self._map_chunks(lambda span: rows[:, span] @ panel[span])
        coefficients: Float32Array = np.sum(products, axis=0)
        self._map_chunks(
            lambda span: np.subtract(panel[span], rows[:, span].T @ coefficients, out=panel[span])
        )
        return coefficients

    def _orthonormalize_panel(self, rng: np.random.Generator) -> None:
        """Orthonormalize the panel against the basis. Exhausted directions restart at random."""
        while True:
            is_null = self._whiten_panel(_RANK_TOLERANCE**2 * self._projection.max() ** 2)
            shape = self._column_count, is_null.sum()
            self._panel[:, is_null] = rng.standard_normal(shape, np.float32)
            self._orthogonalize_panel()  # Repeated, because whitening amplifies rounding errors.
            if not self._whiten_panel(0.1).any():
                return

    def _whiten_panel(self, tolerance: float) -> Any:
        """Orthonormalize the columns. Zero and flag those with a squared norm up to `tolerance`."""
        panel = self._panel

        def compute_gram_matrix(span: slice) -> Any:
            chunk = panel[span].astype(np.float64)
            return chunk.T @ chunk

        gram_matrix = np.sum(self._map_chunks(compute_gram_matrix), axis=0)
        eigenvalues, eigenvectors = np.linalg.eigh(gram_matrix)
        is_null = eigenvalues <= tolerance
        norms = np.sqrt(np.where(is_null, np.inf, eigenvalues))
        whitening = (eigenvectors / norms).astype(np.float32)
        self._map_chunks(lambda span: np.copyto(panel[span], panel[span] @ whitening))
        return is_null

    def _map_chunks(self, function: Callable[[slice], Any]) -> list[Any]:
        starts = range(0, self._column_count, _CHUNK_ROW_COUNT)
        spans = [slice(start, start + _CHUNK_ROW_COUNT) for start in starts]
        return self._map_jobs(function, spans)

    def _map_jobs(self, function: Callable[[Any], Any], jobs: Sequence[Any]) -> list[Any]:
        return list((self._pool.map if len(jobs) > 1 else map)(function, jobs))


def _convert_eigenvalues(eigenvalues: Any, dim: int) -> Float64Array:
    """Convert ascending eigenvalues to `dim` singular values, with 0 for rounding noise."""
    significant = eigenvalues[eigenvalues > _RANK_TOLERANCE * eigenvalues[-1]][::-1][:dim]
    return np.pad(np.sqrt(significant), (0, dim - len(significant)))
