"""The inputs of fastText, where each word vector is the mean of the rows of its n-grams.

The mean is computed once, into a slot of a ring buffer, when the word enters the window. The SGD
step trains the slot. When the word leaves the window, the slot's change is added to all its rows.

A slot does not see the changes of other slots. Many slots that share a row would make the same
update and overshoot, so the changes to such a row are damped.
"""

from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import get_item, inline
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.row_cache import RowLayout, locate_row, prefetch_rows
from natmal.kernels.simd import CACHE_LINE_LANES, add_to_rows, load, prefetch, store, zeros
from natmal.utils.arrays import Float32Array, Int32Array, Int64Array

MAX_UNDAMPED_SLOT_COUNT = 2  # A row that more slots reference receives a fraction of each change.
_PREFETCH_DISTANCE = 1  # In tokens.


class SubwordComposition(NamedTuple):
    """A CSR matrix that expresses each word vector as a weighted sum of input rows.

    Word w has the entries from `starts[w]` to `starts[w + 1]`. Their coefficients sum to 1, and
    their row indices are in descending order, so the least frequent row is first.
    """

    starts: Int64Array
    rows: Int32Array
    coefficients: Float32Array


class RingBuffer(NamedTuple):
    """The composed vectors of the tokens in one thread's window."""

    composition: SubwordComposition
    offset: int  # Offset of the first slot. A slot is a row, followed by its initial value.
    slot_count: int
    reference_counts: Int32Array  # For each input row, the number of slots composed from it.


@inline
def locate_slot(ring: RingBuffer, position: int, width: int) -> int:
    """Return the offset of the slot of the token at `position`."""
    return ring.offset + position % ring.slot_count * 2 * width


@inline
def advance_ring_buffer(
    weights: Float32Array,
    inputs: RowLayout,
    ring: RingBuffer,
    words: Int32Array,
    token_count: int,
    position: int,
) -> None:
    """Flush the token at `position - slot_count` and load the one at `position`, if they exist."""
    starts, rows, _ = ring.composition
    slot_offset = locate_slot(ring, position, inputs.width)
    if position + _PREFETCH_DISTANCE < token_count:
        word = get_item(words, position + _PREFETCH_DISTANCE)
        for entry in range(get_item(starts, word), get_item(starts, word + 1)):
            prefetch_rows(weights, locate_row(inputs, get_item(rows, entry)), inputs.width)
            prefetch(ring.reference_counts, get_item(rows, entry))
    if position + 2 * _PREFETCH_DISTANCE < token_count:
        entry = get_item(starts, get_item(words, position + 2 * _PREFETCH_DISTANCE))
        prefetch(rows, (entry, entry + CACHE_LINE_FLOATS))
        prefetch(ring.composition.coefficients, (entry, entry + CACHE_LINE_FLOATS))
    if 0 <= position - ring.slot_count < token_count:
        _flush_slot(weights, inputs, ring, get_item(words, position - ring.slot_count), slot_offset)
    if position < token_count:
        _load_slot(weights, inputs, ring, get_item(words, position), slot_offset)


@inline
def _load_slot(
    weights: Float32Array, inputs: RowLayout, ring: RingBuffer, word: int, slot_offset: int
) -> None:
    (starts, rows, coefficients), width = ring.composition, inputs.width
    for column in range(0, width, CACHE_LINE_FLOATS):
        store(weights, slot_offset, column, zeros((0,), CACHE_LINE_LANES))
    for entry in range(get_item(starts, word), get_item(starts, word + 1)):
        ring.reference_counts[get_item(rows, entry)] += 1
        row_offset = locate_row(inputs, get_item(rows, entry))
        coefficient = get_item(coefficients, entry)
        for column in range(0, width, CACHE_LINE_FLOATS):
            values = load(weights, row_offset, column, CACHE_LINE_LANES)
            add_to_rows(weights, slot_offset, column, values * coefficient)
    for column in range(0, width, CACHE_LINE_FLOATS):
        values = load(weights, slot_offset, column, CACHE_LINE_LANES)
        store(weights, slot_offset + width, column, values)


@inline
def _flush_slot(
    weights: Float32Array, inputs: RowLayout, ring: RingBuffer, word: int, slot_offset: int
) -> None:
    (starts, rows, _), width = ring.composition, inputs.width
    for column in range(0, width, CACHE_LINE_FLOATS):
        values = load(weights, slot_offset, column, CACHE_LINE_LANES)
        initial_values = load(weights, slot_offset + width, column, CACHE_LINE_LANES)
        store(weights, slot_offset, column, values - initial_values)
    for entry in range(get_item(starts, word), get_item(starts, word + 1)):
        reference_count = get_item(ring.reference_counts, get_item(rows, entry))
        ring.reference_counts[get_item(rows, entry)] = reference_count - 1
        row_offset = locate_row(inputs, get_item(rows, entry))
        damping = np.float32(
            MAX_UNDAMPED_SLOT_COUNT / max(reference_count, MAX_UNDAMPED_SLOT_COUNT)
        )
        for column in range(0, width, CACHE_LINE_FLOATS):
            delta = load(weights, slot_offset, column, CACHE_LINE_LANES)
            add_to_rows(weights, row_offset, column, delta * damping)
