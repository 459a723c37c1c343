"""Counting of the terms of each document into the arrays of a CSR matrix."""

from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import inline, kernel
from natmal.kernels.numba_compat import count_trailing_zeros
from natmal.utils.arrays import Int32Array, Int64Array


class TermAccumulator(NamedTuple):
    """The term counts of one document. A three-level bitmap orders the terms without a sort."""

    counts: Int32Array
    low_bitmap: Int64Array  # a bit for each term
    middle_bitmap: Int64Array  # a bit for each element of `low_bitmap`
    top_bitmap: Int64Array  # a bit for each element of `middle_bitmap`


def create_accumulator(term_count: int) -> TermAccumulator:
    """Return an empty accumulator for ids below `term_count`."""
    bitmaps = (np.zeros((term_count >> shift) + 1, np.int64) for shift in (6, 12, 18))
    return TermAccumulator(np.zeros(term_count, np.int32), *bitmaps)


def count_terms(ids: Int32Array, term_count: int) -> tuple[Int32Array, Int32Array, Int64Array]:
    """Return `(data, indices, indptr)` for ids below `term_count`, with -1 after each document."""
    # Pages that are never written take no memory.
    data, indices = np.empty(len(ids), np.int32), np.empty(len(ids), np.int32)
    indptr = np.zeros(np.count_nonzero(ids == -1) + 1, np.int64)
    count_rows(ids, create_accumulator(term_count), data, indices, indptr)
    return data[: indptr[-1]], indices[: indptr[-1]], indptr


@kernel
def count_rows(
    ids: Int32Array,
    accumulator: TermAccumulator,
    data: Int32Array,
    indices: Int32Array,
    indptr: Int64Array,
) -> None:
    """Write a row for each -1 in `ids`, starting at entry `indptr[0]`. Skip ids below -1."""
    row = 0
    for term in ids:
        if term >= 0:
            _add_term(accumulator, term)
        elif term == -1:
            indptr[row + 1] = _flush_terms(accumulator, data, indices, indptr[row])
            row += 1


@inline
def _add_term(accumulator: TermAccumulator, term: int) -> None:
    index = np.uintp(term)
    accumulator.counts[index] += 1
    accumulator.low_bitmap[index >> np.uintp(6)] |= 1 << (term & 63)
    accumulator.middle_bitmap[index >> np.uintp(12)] |= 1 << (term >> 6 & 63)
    accumulator.top_bitmap[index >> np.uintp(18)] |= 1 << (term >> 12 & 63)


@inline
def _flush_terms(
    accumulator: TermAccumulator, data: Int32Array, indices: Int32Array, entry_count: int
) -> int:
    """Append the terms, ascending, and their counts. Reset them, and return the new entry count."""
    for top_index in range(len(accumulator.top_bitmap)):
        while accumulator.top_bitmap[top_index]:
            middle_index = _pop_lowest_bit(accumulator.top_bitmap, top_index)
            while accumulator.middle_bitmap[middle_index]:
                low_index = _pop_lowest_bit(accumulator.middle_bitmap, middle_index)
                while accumulator.low_bitmap[low_index]:
                    indices[entry_count] = term = _pop_lowest_bit(accumulator.low_bitmap, low_index)
                    data[entry_count], accumulator.counts[term] = accumulator.counts[term], 0
                    entry_count += 1
    return entry_count


@inline
def _pop_lowest_bit(bitmap: Int64Array, index: int) -> int:
    """Clear the lowest set bit of `bitmap[index]`, and return its position in the whole bitmap."""
    bits = bitmap[index]
    bitmap[index] = bits & (bits - 1)
    return index * 64 + int(count_trailing_zeros(bits))
