"""Deterministic multithreaded training in synchronous rounds of one chunk per thread.

The rows that a chunk accesses are known before it is trained. A row that only one thread accesses
is updated in place. Each thread trains a copy of a conflicting row, and the copies are merged in
thread order. A replica thus stores only the hot rows and the few conflicting rows of one round.

Row indices in this module span both matrices, in the order of the weight array.
"""

from typing import NamedTuple

import numpy as np

from natmal.kernels.barrier import COUNTER_STRIDE, Barrier
from natmal.kernels.jit import get_item, inline
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.row_cache import RowLayout, copy_row, merge_row, prefetch_rows
from natmal.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array

_PREFETCH_DISTANCE = 6  # In rows.
_MAX_SPIN_COUNT = 1 << 20  # This takes about as long as one round.
_HASH_MULTIPLIER = 0x9E3779B1  # Multiplicative hashing assigns rows to threads without a division.
_ACCESSED_COLUMN, _COPIED_COLUMN = 0, COUNTER_STRIDE // 2  # Columns of `Replica.row_counts`.


class Replica(NamedTuple):
    """The state of one thread. All threads share the first six fields."""

    barrier: Barrier
    accessed_rows: Int32Array  # For each thread, the rows that its chunk accesses.
    copied_rows: Int32Array  # For each thread, the rows that it has copied.
    row_counts: Int64Array  # For each thread, the lengths of those two lists.
    buffer_starts: Int64Array  # For each thread, the first row of its (copy, base) pairs.
    frozen_mask: BoolArray  # Whether each of the leading rows must stay unchanged.
    thread_index: int
    direct_bitset: Int64Array  # One bit per row: 1 if it is hot, or accessed and not copied.
    shifts: Int32Array  # For a copied row, the distance to its copy in rows.
    merge_queue: Int32Array  # A buffer of (row, copy) pairs, with capacity for one thread's copies.


def create_replicas(
    buffer_starts: Int64Array,
    max_row_count: int,
    hot_mask: BoolArray,
    frozen_mask: BoolArray,
    stop_flag: Int64Array,
    core_count: int,
) -> list[Replica]:
    """Return one replica per buffer, for chunks that access up to `max_row_count` rows."""
    thread_count, row_count = len(buffer_starts), len(hot_mask)
    arrival_counts, row_counts = np.zeros((2, thread_count, COUNTER_STRIDE), np.int64)
    barrier = Barrier(
        arrival_counts.ravel(), _MAX_SPIN_COUNT if thread_count <= core_count else 0, stop_flag
    )
    accessed_rows, copied_rows = np.zeros(
        (2, thread_count, max_row_count + CACHE_LINE_FLOATS), np.int32
    )
    shared_fields = barrier, accessed_rows, copied_rows, row_counts, buffer_starts, frozen_mask
    hot_bitset = np.packbits(np.pad(hot_mask, (0, -row_count % 64)), bitorder="little").view(
        np.int64
    )
    return [
        Replica(
            *shared_fields,
            thread_index,
            direct_bitset=hot_bitset.copy(),
            shifts=np.zeros(row_count, np.int32),
            merge_queue=np.zeros((max_row_count + 1, 2), np.int32),
        )
        for thread_index in range(thread_count)
    ]


@inline
def record_access(replica: Replica, row: int, count: int) -> int:
    """Append `row` to the `count` accessed rows, unless it is hot or listed. Return the count."""
    bits = get_item(replica.direct_bitset, row >> 6)
    replica.direct_bitset[np.uintp(row >> 6)] = bits | 1 << (row & 63)
    replica.accessed_rows[np.uintp(replica.thread_index), np.uintp(count)] = row
    return int(count + (~bits >> (row & 63) & 1))


@inline
def publish_row_count(replica: Replica, count: int) -> None:
    """Store the number of accessed rows, which other threads read after the next barrier."""
    replica.row_counts[replica.thread_index, _ACCESSED_COLUMN] = count


@inline
def copy_conflicting_rows(weights: Float32Array, width: int, replica: Replica) -> None:
    """Copy the accessed rows that are frozen, or that another thread also accesses.

    All threads must have published their accessed rows.
    """
    thread_index, direct_bitset, count = replica.thread_index, replica.direct_bitset, 0
    copied_rows = replica.copied_rows[thread_index]
    for peer in range(len(replica.accessed_rows)):
        if peer != thread_index or len(replica.frozen_mask):
            for row in replica.accessed_rows[peer, : replica.row_counts[peer, _ACCESSED_COLUMN]]:
                needs_copy = get_item(direct_bitset, row >> 6) >> (row & 63) & 1
                if peer == thread_index:
                    needs_copy &= _is_frozen(replica, row)
                direct_bitset[np.uintp(row >> 6)] ^= needs_copy << (row & 63)
                copied_rows[np.uintp(count)] = row
                count += needs_copy
    replica.row_counts[thread_index, _COPIED_COLUMN] = count

    for index in range(count):
        row, copy_index = copied_rows[index], replica.buffer_starts[thread_index] + 2 * index
        prefetch_rows(
            weights, copied_rows[min(index + _PREFETCH_DISTANCE, count - 1)] * width, width
        )
        replica.shifts[row] = copy_index - row
        copy_row(weights, width, row * width, (copy_index * width, (copy_index + 1) * width))


@inline
def merge_conflicting_rows(weights: Float32Array, width: int, replica: Replica) -> None:
    """Merge every thread's copies of the conflicting rows that are assigned to this thread.

    All threads must have finished their chunks.
    """
    for row in replica.accessed_rows[
        replica.thread_index, : replica.row_counts[replica.thread_index, _ACCESSED_COLUMN]
    ]:
        replica.direct_bitset[np.uintp(row >> 6)] &= ~(1 << (row & 63))
    thread_count, queue = len(replica.copied_rows), replica.merge_queue
    for peer, buffer_start in enumerate(replica.buffer_starts):
        count = 0
        for index, row in enumerate(
            replica.copied_rows[peer, : replica.row_counts[peer, _COPIED_COLUMN]]
        ):
            queue[np.uintp(count), 0], queue[np.uintp(count), 1] = row, buffer_start + 2 * index
            assigned_thread = (row * _HASH_MULTIPLIER & 0xFFFFFFFF) * thread_count >> 32
            count += assigned_thread == replica.thread_index and not _is_frozen(replica, row)
        for index in range(count):
            row, copy_index = queue[min(index + _PREFETCH_DISTANCE, count - 1)]
            prefetch_rows(
                weights, (row * width, copy_index * width, (copy_index + 1) * width), width
            )
            row, copy_index = queue[index]
            merge_row(weights, width, row * width, copy_index * width, (copy_index + 1) * width)


@inline
def synchronize_hot_rows(
    weights: Float32Array, layout: RowLayout, row_count: int, replica: Replica
) -> None:
    """Merge and refresh every thread's copies of this thread's part of the first `row_count` rows.

    All threads must have finished their chunks.
    """
    width, thread_count = layout.width, len(replica.buffer_starts)
    # The copies of the hot rows are at the same distance from each thread's buffer.
    relative_offset = layout.private_offset - replica.buffer_starts[replica.thread_index] * width
    for row in range(replica.thread_index, row_count, thread_count):
        shared_offset, copy_offset = (
            layout.shared_offset + row * width,
            relative_offset + row * width,
        )
        base_offset, lookahead = (
            layout.private_offset + (layout.hot_row_count + row) * width,
            min(2 * thread_count, row_count - 1 - row) * width,
        )
        prefetch_rows(weights, (shared_offset + lookahead, base_offset + lookahead), width)
        for buffer_start in replica.buffer_starts:
            prefetch_rows(weights, buffer_start * width + copy_offset + lookahead, width)
            if not _is_frozen(replica, shared_offset // width):
                merge_row(
                    weights, width, shared_offset, buffer_start * width + copy_offset, base_offset
                )
        copy_row(weights, width, shared_offset, (base_offset,))
        for buffer_start in replica.buffer_starts:
            copy_row(weights, width, shared_offset, (buffer_start * width + copy_offset,))


@inline
def _is_frozen(replica: Replica, row: int) -> bool:
    return bool(row < len(replica.frozen_mask) and replica.frozen_mask[row])
