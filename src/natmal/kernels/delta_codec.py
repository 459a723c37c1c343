"""Encode, sum and apply the weight deltas that distributed workers exchange.

The deltas of a range of rows are a mask of the changed rows, and the values of those rows as
bfloat16: the upper 16 bits of a float32. A delta needs no more precision, and the weights keep
all of theirs.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from natmal.kernels.jit import inline, kernel
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.sgd_step import TILE_SIZE, Tile
from natmal.kernels.simd import (
    CACHE_LINE_LANES,
    broadcast_lanes,
    load,
    store,
    sum_lanes,
    sum_rows,
    zeros,
)
from natmal.utils.arrays import BoolArray, Float32Array, Int64Array

type BFloat16Array = NDArray[np.uint16]

DIRECTION_COUNT = 2 * TILE_SIZE  # The principal directions that get a damping factor of their own.
# The floats of a scratch buffer that precede the damped delta.
SCRATCH_PREFIX_SIZE = 2 * CACHE_LINE_FLOATS


class Curvature(NamedTuple):
    """The curvature of the loss with respect to a row, which determines how fast it converges."""

    directions: Float32Array  # `DIRECTION_COUNT` orthonormal rows, padded and flattened.
    first_offsets: Tile  # The offsets of the first `TILE_SIZE` directions.
    second_offsets: Tile  # The offsets of the remaining directions.
    # One per direction. The remaining lanes of the cache line hold the mean of all others.
    eigenvalues: Float32Array


@kernel
def encode_deltas(
    weights: Float32Array,
    synchronized_weights: Float32Array,
    rows: Int64Array,
    local_step_sizes: Float32Array,
    total_step_sizes: Float32Array,
    curvature: Curvature,
    changed_mask: BoolArray,
    values: BFloat16Array,
    scratch: Float32Array,
) -> int:
    """Write the damped deltas of `rows` to `changed_mask` and `values`, and return their count.

    `local_step_sizes` is the summed step size of each row on this worker since its last
    synchronization, and `total_step_sizes` is the same sum over all workers.
    """
    changed_count, dim = 0, values.shape[1]
    for index, row in enumerate(rows):
        current, synchronized = weights[row], synchronized_weights[row]
        equal_count = 0
        while equal_count < dim and current[equal_count] == synchronized[equal_count]:
            equal_count += 1
        changed_mask[index] = equal_count < dim
        if changed_mask[index]:
            local_step_size, total_step_size = local_step_sizes[index], total_step_sizes[index]
            _damp_delta(current, synchronized, local_step_size, total_step_size, curvature, scratch)
            encoded, delta = values[changed_count], scratch[SCRATCH_PREFIX_SIZE:]
            for j in range(dim):
                encoded[j] = _to_bfloat16(delta[j])
            changed_count += 1
    return changed_count


@inline
def _damp_delta(
    current: Float32Array,
    synchronized: Float32Array,
    local_step_size: np.float32,
    total_step_size: np.float32,
    curvature: Curvature,
    scratch: Float32Array,
) -> None:
    """Write the damped delta of one row to `scratch[SCRATCH_PREFIX_SIZE:]`.

    In a direction that is far from convergence, the delta is kept whole. In a converged one, all
    workers have made the same correction, so each is scaled by its fraction of the total step size.
    """
    directions, first_offsets, second_offsets, eigenvalues = curvature
    first_products = second_products = zeros(first_offsets, CACHE_LINE_LANES)
    for j in range(0, len(current), CACHE_LINE_FLOATS):
        delta = load(current, 0, j, CACHE_LINE_LANES) - load(synchronized, 0, j, CACHE_LINE_LANES)
        first_products += delta * load(directions, first_offsets, j, CACHE_LINE_LANES)
        second_products += delta * load(directions, second_offsets, j, CACHE_LINE_LANES)
    for lane in range(CACHE_LINE_FLOATS):
        local, total = local_step_size * eigenvalues[lane], total_step_size * eigenvalues[lane]
        scratch[lane] = math.sqrt((np.float32(1) + local * local) / (np.float32(1) + total * total))
    default_factor = scratch[DIRECTION_COUNT]
    projections = sum_lanes(first_products, second_products)
    store(
        scratch,
        CACHE_LINE_FLOATS,
        0,
        projections * (load(scratch, 0, 0, CACHE_LINE_LANES) - default_factor),
    )
    first_coefficients = broadcast_lanes(
        scratch, CACHE_LINE_FLOATS, first_offsets, CACHE_LINE_LANES
    )
    second_coefficients = broadcast_lanes(
        scratch, CACHE_LINE_FLOATS + TILE_SIZE, second_offsets, CACHE_LINE_LANES
    )
    for j in range(0, len(current), CACHE_LINE_FLOATS):
        delta = load(current, 0, j, CACHE_LINE_LANES) - load(synchronized, 0, j, CACHE_LINE_LANES)
        corrections = first_coefficients * load(directions, first_offsets, j, CACHE_LINE_LANES)
        corrections += second_coefficients * load(directions, second_offsets, j, CACHE_LINE_LANES)
        store(scratch, SCRATCH_PREFIX_SIZE, j, delta * default_factor + sum_rows(corrections))


@kernel
def add_deltas(
    left_mask: BoolArray,
    left_values: BFloat16Array,
    right_mask: BoolArray,
    right_values: BFloat16Array,
    sums: BFloat16Array,
) -> None:
    """Write one row of `sums` for each row that is set in `left_mask` or `right_mask`."""
    left_index = right_index = sum_index = 0
    for row in range(len(left_mask)):
        if left_mask[row] and right_mask[row]:
            total, left, right = sums[sum_index], left_values[left_index], right_values[right_index]
            for j in range(len(total)):
                total[j] = _to_bfloat16(_to_float32(left[j]) + _to_float32(right[j]))
        elif left_mask[row]:
            _copy_row(left_values[left_index], sums[sum_index])
        elif right_mask[row]:
            _copy_row(right_values[right_index], sums[sum_index])
        left_index += left_mask[row]
        right_index += right_mask[row]
        sum_index += left_mask[row] or right_mask[row]


@kernel
def apply_deltas(
    weights: Float32Array,
    synchronized_weights: Float32Array,
    rows: Int64Array,
    changed_mask: BoolArray,
    values: BFloat16Array,
) -> None:
    """Add the deltas to `synchronized_weights`, and copy the changed rows to `weights`."""
    value_index = 0
    for index, row in enumerate(rows):
        if changed_mask[index]:
            synchronized, delta = synchronized_weights[row], values[value_index]
            for j in range(len(delta)):
                synchronized[j] += _to_float32(delta[j])
            _copy_row(synchronized, weights[row])
            value_index += 1


@inline
def _copy_row(source: NDArray[np.generic], target: NDArray[np.generic]) -> None:
    for j in range(len(source)):
        target[j] = source[j]


@inline
def _to_bfloat16(value: np.float32) -> np.uint16:
    return np.uint16(np.uint32(np.float32(value).view(np.uint32) + np.uint32(1 << 15)) >> 16)


@inline
def _to_float32(bits: np.uint16) -> np.float32:
    return np.uint32(np.uint32(bits) << 16).view(np.float32)
