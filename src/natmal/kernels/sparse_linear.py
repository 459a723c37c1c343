"""Row operations on a CSR matrix, and dual coordinate descent for linear SVMs."""

from typing import Any, NamedTuple

import numpy as np

from natmal.kernels.jit import kernel
from natmal.kernels.simd import Lanes, add_to_rows, load, prefetch, reduce_sum, store
from natmal.kernels.token_table import U64
from natmal.utils.arrays import Array, Float32Array, Float64Array, Int32Array, Int64Array

WEIGHT, INVERSE_PENALTY = 0, 1  # adjacent for each feature, so that they share a cache line
_PREFETCH_DISTANCE = 16


class KernelCsrMatrix(NamedTuple):
    """The arrays of a CSR matrix, in the dtypes that the kernels are compiled for."""

    data: Float32Array
    indices: Int32Array
    indptr: Int64Array

    @classmethod
    def from_matrix(cls, matrix: Any) -> KernelCsrMatrix:
        """Convert any object with the attributes `data`, `indices` and `indptr`."""
        data = matrix.data.astype(np.float32, copy=False)
        return cls(
            data, matrix.indices.astype(np.int32, copy=False), matrix.indptr.astype(np.int64)
        )


@kernel
def add_rows(
    matrix: KernelCsrMatrix, rows: Int64Array, is_binary: bool, column_sums: Float64Array
) -> None:
    """Add `matrix[rows]` to `column_sums`. If `is_binary`, every stored value counts as 1."""
    for row in rows:
        for entry in range(U64(matrix.indptr[row]), U64(matrix.indptr[row + 1])):
            column_sums[U64(matrix.indices[entry])] += 1 if is_binary else matrix.data[entry]


@kernel
def hash_rows(indices: Int32Array, indptr: Int64Array, hashes: Array) -> None:
    """Add a 64-bit hash of each row's set of columns to `hashes`, independent of their order."""
    for row in range(len(hashes)):
        for entry in range(U64(indptr[row]), U64(indptr[row + 1])):
            bits = (U64(indices[entry]) + U64(1)) * U64(0x9E3779B97F4A7C15)
            bits = (bits ^ bits >> U64(32)) * U64(0xD6E8FEB86659FD93)
            hashes[row] += bits ^ bits >> U64(32)


@kernel
def add_scores(
    matrix: KernelCsrMatrix, rows: Int64Array, weights: Array, scores: Float64Array
) -> None:
    """Add `matrix[rows] @ weights` to the last `weights.shape[1]` columns of `scores`."""
    data, indices, indptr = matrix
    width = weights.shape[1]
    first_column = scores.shape[1] - width
    for output_row, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1]):
            if entry + _PREFETCH_DISTANCE < len(indices):
                prefetch(weights, indices[U64(entry + _PREFETCH_DISTANCE)] * width)
            value, feature = data[U64(entry)], U64(indices[U64(entry)])
            for column in range(width):
                scores[output_row, U64(first_column + column)] += value * weights[feature, column]


@kernel
def merge_singleton_columns(
    indices: Int32Array, indptr: Int64Array, columns: Int32Array, width: int
) -> int:
    """Map the columns of a CSR matrix through `columns` in place, and return the new width.

    The entries of a row whose columns map to -1 are merged into one entry. It gets a new column,
    numbered from `width`, which is also written to `columns`.
    """
    start = output_entry = U64(0)
    for row in range(1, len(indptr)):
        has_merged_entry = False
        for entry in range(start, U64(indptr[row])):
            old_column = U64(indices[entry])
            indices[output_entry] = column = columns[old_column]
            columns[old_column] = width if column < 0 else column
            output_entry += U64(column >= 0)
            has_merged_entry |= column < 0
        if has_merged_entry:
            indices[output_entry] = width
            output_entry, width = output_entry + U64(1), width + 1
        start, indptr[row] = U64(indptr[row]), output_entry
    return width


@kernel
def run_coordinate_descent(
    matrix: KernelCsrMatrix,
    rows: Int64Array,
    signs: Float32Array,
    parameters: Float32Array,
    duals: Float32Array,
    gradients: Float32Array,
    lanes: Lanes,
) -> None:
    """Run one epoch of dual coordinate descent (Hsieh et al. 2008), with one SVM per SIMD lane.

    Each minimizes `sum(weight**2 / inverse_penalty) + sum(max(0, 1 - sign * score)**2)`. The last
    feature is the bias, which is 1 in every row. The dual gradients are written to `gradients`.
    """
    data, indices, indptr = matrix
    weight_offset, penalty_offset = WEIGHT * len(lanes), INVERSE_PENALTY * len(lanes)
    stride = 2 * len(lanes)
    bias = (len(parameters) - 1) * stride
    for index in range(len(rows)):
        if index + 2 < len(rows):
            prefetch(indptr, rows[index + 2])
            for offset in range(0, 64, 16):
                prefetch(indices, indptr[rows[index + 1]] + offset)
                prefetch(data, indptr[rows[index + 1]] + offset)
        start, end = U64(indptr[rows[index]]), U64(indptr[rows[index] + 1])
        row = rows[index] * len(lanes)
        score = load(parameters, bias, weight_offset, lanes)
        curvature = load(parameters, bias, penalty_offset, lanes)
        for entry in range(start, end):
            value, feature = data[entry], indices[entry] * stride
            score += value * load(parameters, feature, weight_offset, lanes)
            curvature += value * value * load(parameters, feature, penalty_offset, lanes)
        sign, dual = load(signs, row, 0, lanes), load(duals, row, 0, lanes)
        gradient = sign * score - 1 + dual
        decrement = min(gradient / (curvature + 1), dual)
        store(gradients, row, 0, gradient)
        store(duals, row, 0, dual - decrement)
        if reduce_sum(abs(decrement)):
            step = 0 - decrement * sign
            update = step * load(parameters, bias, penalty_offset, lanes)
            add_to_rows(parameters, bias, weight_offset, update)
            for entry in range(start, end):
                feature = indices[entry] * stride
                update = data[entry] * step * load(parameters, feature, penalty_offset, lanes)
                add_to_rows(parameters, feature, weight_offset, update)
