"""In-memory representations of an embedding matrix: dense, or int8 with a scale per row."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.utils.arrays import Array, Matrix, iter_row_blocks

_DEQUANTIZATION_BLOCK_SIZE = 1 << 17  # elements; a float32 block fits in the L2 cache


class Storage(ABC):
    """A matrix whose rows are read as float32, whatever its representation.

    Attributes
    ----------
    values : ndarray of shape (row_count, dim)
        The stored numbers, which may be memory-mapped.
    """

    def __init__(self, values: Array) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    @abstractmethod
    def __getitem__(self, rows: int | slice | NDArray[np.integer[Any]]) -> Matrix:
        """Return the selected rows as float32. The result may be a view of `values`."""

    @abstractmethod
    def slice_rows(self, rows: slice) -> Storage:
        """Return a storage of a range of rows, without copying."""

    @abstractmethod
    def compute_dot_products(self, queries: Matrix) -> Matrix:
        """Return the dot products of `queries` and the rows, of shape (query_count, row_count)."""

    @abstractmethod
    def scale_weights(self, rows: NDArray[np.integer[Any]], weights: Matrix) -> Matrix:
        """Return the weights `w` for which `w @ values[rows]` equals `weights @ self[rows]`."""


class DenseStorage(Storage):
    """A matrix of floating-point numbers."""

    def __getitem__(self, rows: int | slice | NDArray[np.integer[Any]]) -> Matrix:
        selected: Matrix = self.values[rows].astype(np.float32, copy=False)
        return selected

    def slice_rows(self, rows: slice) -> Storage:
        """Return a storage of a range of rows, without copying."""
        return DenseStorage(self.values[rows])

    def compute_dot_products(self, queries: Matrix) -> Matrix:
        """Return the dot products of `queries` and the rows."""
        return queries @ self.values.T

    def scale_weights(self, rows: NDArray[np.integer[Any]], weights: Matrix) -> Matrix:
        """Return `weights` unchanged."""
        return weights


class Int8Storage(Storage):
    """A scalar-quantized matrix, whose row `i` is `values[i] * scales[i]`.

    Attributes
    ----------
    scales : ndarray of shape (row_count,)
        The float32 scale of each row.
    """

    def __init__(self, values: NDArray[np.int8], scales: Matrix) -> None:
        super().__init__(values)
        self.scales = scales

    @classmethod
    def from_matrix(cls, matrix: Matrix) -> Int8Storage:
        """Quantize `matrix` symmetrically, mapping the largest magnitude of each row to 127."""
        max_magnitudes = np.maximum(matrix.max(axis=1), -matrix.min(axis=1))
        scales = np.maximum(max_magnitudes / 127, np.finfo(np.float32).tiny)
        values = np.empty(matrix.shape, np.int8)
        for rows in iter_row_blocks(matrix.shape):
            values[rows] = np.rint(matrix[rows] / scales[rows, None])
        return cls(values, scales)

    def __getitem__(self, rows: int | slice | NDArray[np.integer[Any]]) -> Matrix:
        selected: Matrix = self.values[rows].astype(np.float32)
        selected *= self.scales[rows, None]
        return selected

    def slice_rows(self, rows: slice) -> Storage:
        """Return a storage of a range of rows, without copying."""
        return Int8Storage(self.values[rows], self.scales[rows])

    def compute_dot_products(self, queries: Matrix) -> Matrix:
        """Return the dot products of `queries` and the rows, converting one block at a time."""
        products = np.empty((len(queries), len(self)), np.float32)
        for rows in iter_row_blocks(self.values.shape, _DEQUANTIZATION_BLOCK_SIZE):
            products[:, rows] = queries @ self.values[rows].astype(np.float32).T
        products *= self.scales
        return products

    def scale_weights(self, rows: NDArray[np.integer[Any]], weights: Matrix) -> Matrix:
        """Return `weights` multiplied by the scales of `rows`."""
        scaled_weights: Matrix = weights * self.scales[rows]
        return scaled_weights


def create_storage(values: Array, scales: Matrix | None) -> Storage:
    """Return an `Int8Storage` if there are `scales`, and otherwise a `DenseStorage`."""
    return DenseStorage(values) if scales is None else Int8Storage(values, scales)
