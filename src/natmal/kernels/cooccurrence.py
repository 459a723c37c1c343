"""Co-occurrence counts. Visiting all positions of a word completes its matrix row in one pass."""

import numpy as np

from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.simd import prefetch
from natmal.utils.arrays import Float32Array, Float64Array, Int32Array, Int64Array

_PREFETCH_DISTANCE = 6  # In occurrences of a word.


def build_position_index(ids: Int32Array, vocabulary_size: int) -> tuple[Int64Array, Int32Array]:
    """Return `(starts, positions)`. Word w occurs at `positions[starts[w] : starts[w + 1]]`."""
    starts, positions = np.zeros(vocabulary_size + 3, np.int64), np.empty(len(ids), np.int32)
    _sort_positions(ids, starts, positions)
    return starts[1:-1], positions


@kernel
def _sort_positions(ids: Int32Array, starts: Int64Array, positions: Int32Array) -> None:
    """Sort the positions by id with a counting sort. Line ends, whose id is -1, come first."""
    for word in ids:
        starts[np.uintp(word + 3)] += 1
    for index in range(1, len(starts)):
        starts[index] += starts[index - 1]
    for position, word in enumerate(ids):
        positions[get_item(starts, word + 2)] = position
        starts[np.uintp(word + 2)] += 1


@kernel
def count_neighbors(
    ids: Int32Array,
    offset: int,
    position_index: tuple[Int64Array, Int32Array],
    words: Int64Array,
    column_limits: Int64Array,
    weights: Float64Array,
    scratch: tuple[Float64Array, Int32Array],
    csr_arrays: tuple[Float32Array, Int32Array, Int64Array],
    stop_flag: Int64Array,
) -> None:
    """Fill one row of `csr_arrays` per word with its neighbors whose ids are below its limit.

    `position_index` covers a slice of `ids` that starts at `offset`. A neighbor at distance d adds
    `weights[d - 1]`. The column indices are unsorted.
    """
    (starts, positions), (totals, neighbors), (data, indices, indptr) = (
        position_index,
        scratch,
        csr_arrays,
    )
    nonzero_count = 0
    for row, word in enumerate(words):
        neighbor_count = 0
        for index in range(starts[word], starts[word + 1]):
            if stop_flag[0]:
                return
            prefetch_position = offset + get_item(
                positions, min(index + _PREFETCH_DISTANCE, len(positions) - 1)
            )
            for displacement in (-12, 0, 12):
                prefetch(ids, prefetch_position + displacement)
            position = offset + get_item(positions, index)
            neighbor_count = _count_half_window(
                ids, position, -1, min(len(weights), position), weights, scratch, neighbor_count
            )
            neighbor_count = _count_half_window(
                ids, position, 1, len(weights), weights, scratch, neighbor_count
            )
        for index in range(neighbor_count):
            indices[nonzero_count] = neighbor = get_item(neighbors, index)
            data[nonzero_count], totals[neighbor] = get_item(totals, neighbor), 0
            nonzero_count += neighbor < column_limits[row]
        indptr[row + 1] = nonzero_count


@inline
def _count_half_window(
    ids: Int32Array,
    position: int,
    direction: int,
    max_distance: int,
    weights: Float64Array,
    scratch: tuple[Float64Array, Int32Array],
    neighbor_count: int,
) -> int:
    """Accumulate the neighbors on one side of `position`. Return the new distinct count."""
    totals, neighbors = scratch
    for index in range(max_distance):
        neighbor = get_item(ids, position + direction * (index + 1))
        if neighbor < 0:
            break
        neighbors[np.uintp(neighbor_count)] = neighbor
        neighbor_count += get_item(totals, neighbor) == 0  # A branch would be unpredictable.
        totals[np.uintp(neighbor)] += get_item(weights, index)
    return neighbor_count
