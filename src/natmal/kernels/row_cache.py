"""Row addressing for one thread: most rows are shared, and the hot rows are thread-local copies.

Threads that all write the rows of the most frequent words spend their time on cache-line
transfers. A job therefore trains copies of these hot rows, and periodically merges its changes into
the shared rows. The merge frequency of a row is proportional to its update frequency.

The base of a copy is a second copy that holds its value at the last merge.
"""

from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import get_item, inline
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.simd import (
    CACHE_LINE_LANES,
    add_to_rows,
    load,
    prefetch,
    reduce_sum,
    store,
    zeros,
)
from natmal.utils.arrays import Float32Array, Int32Array, Int64Array

_PREFETCH_DISTANCE = 2  # In rows.
_EPSILON = np.float32(1e-30)


class RowRemapping(NamedTuple):
    """The locations of a replica's copies of rows that are not hot, for the current chunk."""

    first_row: int  # Index of the matrix's first row in the two arrays.
    direct_bitset: Int64Array  # One bit per row, which is 0 if the row is remapped.
    shifts: Int32Array  # For a remapped row, the distance to its copy in rows.


class RowLayout(NamedTuple):
    """The locations of a matrix's rows for one thread, as offsets into the weight array."""

    shared_offset: int
    private_offset: int  # The copies of the hot rows start here, followed by their bases.
    hot_row_count: int  # The hot rows are the first rows of the matrix.
    width: int
    merge_row_counts: Int64Array  # Element k is the number of rows merged every 2**k chunks.
    remapping: RowRemapping | None = None


@inline
def locate_row(layout: RowLayout, row: int) -> int:
    """Return the offset at which this thread reads and writes `row`."""
    start = layout.shared_offset + (row < layout.hot_row_count) * (
        layout.private_offset - layout.shared_offset
    )
    return start + _remap_row(row, layout.remapping) * layout.width


@inline
def _remap_row(row: int, remapping: RowRemapping | None) -> int:
    if remapping is not None:
        index = remapping.first_row + row
        # Test the bitset first, because it is small enough to stay in the CPU cache.
        if not get_item(remapping.direct_bitset, index >> 6) >> (index & 63) & 1:
            row += get_item(remapping.shifts, index)
    return row


@inline
def prefetch_rows(weights: Float32Array, offsets: int | tuple[int, ...], width: int) -> None:
    """Prefetch every cache line of the rows at `offsets`."""
    for column in range(0, width, CACHE_LINE_FLOATS):
        prefetch(weights, offsets, column)


@inline
def copy_hot_rows(weights: Float32Array, layout: RowLayout) -> None:
    """Initialize the copies and bases of the hot rows from the shared rows."""
    for offset in range(0, layout.hot_row_count * layout.width, layout.width):
        copy_row(
            weights,
            layout.width,
            layout.shared_offset + offset,
            _locate_copy_and_base(layout, offset),
        )


@inline
def count_rows_to_merge(layout: RowLayout, completed_chunk_count: int, chunk_count: int) -> int:
    """Return the number of hot rows to merge after `completed_chunk_count` chunks of a job."""
    level = 0
    while level + 1 < len(layout.merge_row_counts) and completed_chunk_count % (2 << level) == 0:
        level += 1
    return (
        layout.hot_row_count
        if completed_chunk_count == chunk_count
        else int(layout.merge_row_counts[level])
    )


@inline
def merge_hot_rows(weights: Float32Array, layout: RowLayout, row_count: int) -> None:
    """Merge the first `row_count` copies into the shared rows, and refresh them from the result."""
    for row in range(row_count):
        shared_offset, (copy_offset, base_offset) = (
            layout.shared_offset + row * layout.width,
            _locate_copy_and_base(layout, row * layout.width),
        )
        prefetch_rows(weights, shared_offset + _PREFETCH_DISTANCE * layout.width, layout.width)
        merge_row(weights, layout.width, shared_offset, copy_offset, base_offset)
        copy_row(weights, layout.width, shared_offset, (copy_offset, base_offset))


@inline
def copy_row(
    weights: Float32Array, width: int, source_offset: int, target_offsets: tuple[int, ...]
) -> None:
    """Copy the row at `source_offset` to each of `target_offsets`."""
    for column in range(0, width, CACHE_LINE_FLOATS):
        values = load(weights, source_offset, column, CACHE_LINE_LANES)
        for target_offset in target_offsets:
            store(weights, target_offset, column, values)


@inline
def merge_row(
    weights: Float32Array, width: int, shared_offset: int, copy_offset: int, base_offset: int
) -> None:
    """Add the difference between a copy and its base to the shared row.

    Threads that start from the same base make similar updates, whose sum would overshoot. As in
    Adasum, the projection of the difference onto the shared row's own change is subtracted.
    """
    dot_product = squared_norm = zeros((0,), CACHE_LINE_LANES)
    for column in range(0, width, CACHE_LINE_FLOATS):
        base = load(weights, base_offset, column, CACHE_LINE_LANES)
        shared_delta = load(weights, shared_offset, column, CACHE_LINE_LANES) - base
        dot_product += (load(weights, copy_offset, column, CACHE_LINE_LANES) - base) * shared_delta
        squared_norm += shared_delta * shared_delta
    overlap = min(
        max(reduce_sum(dot_product) / (reduce_sum(squared_norm) + _EPSILON), np.float32(0)),
        np.float32(1),
    )
    for column in range(0, width, CACHE_LINE_FLOATS):
        base = load(weights, base_offset, column, CACHE_LINE_LANES)
        shared_delta = load(weights, shared_offset, column, CACHE_LINE_LANES) - base
        local_delta = load(weights, copy_offset, column, CACHE_LINE_LANES) - base
        add_to_rows(weights, shared_offset, column, local_delta - shared_delta * overlap)


@inline
def _locate_copy_and_base(layout: RowLayout, offset: int) -> tuple[int, int]:
    return (
        layout.private_offset + offset,
        layout.private_offset + layout.hot_row_count * layout.width + offset,
    )
