"""The GloVe update, and the tiles of word pairs that it iterates over.

Words are assigned to blocks round-robin: word w has index w // block_count in block
w % block_count. A tile holds the pairs between two blocks, so its rows fit in the CPU cache.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.kernels import simd
from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.sampling import generate_random_bits, sample_bounded_integer
from natmal.utils.arrays import Float32Array, Int32Array, Int64Array, UInt32Array

type PairArray = NDArray[Any]

# The indices of two words within their blocks, and the bit pattern of their float32 count.
PAIR_DTYPE = np.dtype(
    [("first", np.uint16), ("second", np.uint16), ("count", np.uint32)], align=True
)
MAX_BLOCK_WORD_COUNT = 1 << 16
# The remaining bits of a count index the objective table, with a relative error below 1 / 1,024.
_DROPPED_BIT_COUNT = 13
_PREFETCH_DISTANCE = 4  # In pairs.
# AdaGrad's accumulator starts at 1, and grows by this multiple of each mean squared gradient.
ACCUMULATOR_SCALE = 0.01


def build_objective_table(x_max: float, alpha: float) -> Float32Array:
    """Tabulate the logarithm and weight of every count. A lookup is faster than computing them."""
    finite_bit_patterns = np.arange(0, 0x7F800000, 1 << _DROPPED_BIT_COUNT, dtype=np.uint32)
    counts = finite_bit_patterns.view(np.float32).astype(float)
    with np.errstate(divide="ignore"):
        columns = [np.log(counts), (np.minimum(counts, x_max) / x_max) ** alpha]
    return np.stack(columns, axis=1, dtype=np.float32)


@kernel
def partition_pairs(
    counts: UInt32Array,
    indices: Int32Array,
    indptr: Int32Array,
    seed: int,
    pairs: PairArray,
    tile_starts: Int64Array,
) -> None:
    """Convert the CSR rows of one block to shuffled tiles.

    Tile b is written to `pairs[tile_starts[b] : tile_starts[b + 1]]`. On entry, `tile_starts` must
    hold block_count + 2 zeros.
    """
    block_count = np.uint32(len(tile_starts) - 2)
    for word in indices:
        tile_starts[np.uint32(word) % block_count + 2] += 1
    for index in range(1, len(tile_starts)):
        tile_starts[index] += tile_starts[index - 1]
    for first in range(len(indptr) - 1):
        for index in range(indptr[first], indptr[first + 1]):
            second, tile = divmod(np.uint32(indices[index]), block_count)
            pair = pairs[tile_starts[tile + 1]]
            pair["first"], pair["second"], pair["count"] = first, second, counts[index]
            tile_starts[tile + 1] += 1
    packed_pairs = pairs.view(np.uint64)
    for block in range(block_count):
        for index in range(tile_starts[block], tile_starts[block + 1]):
            swap_index = tile_starts[block] + sample_bounded_integer(
                generate_random_bits(seed + index), index - tile_starts[block] + 1
            )
            packed_pairs[index], packed_pairs[swap_index] = (
                packed_pairs[swap_index],
                packed_pairs[index],
            )


@kernel
def train_tile(
    pairs: PairArray,
    blocks: tuple[int, int],
    vectors: Float32Array,
    scalars: Float32Array,
    objective_table: Float32Array,
    dim: int,
    learning_rate: float,
    scratch: Float32Array,
    lanes: simd.Lanes,
) -> tuple[float, float]:
    """Apply one AdaGrad step per pair and direction. Return the sums of the losses and weights.

    `vectors[block, index]` holds the word vector and the context vector of a word. For each of
    these rows, `scalars` holds the bias and one AdaGrad accumulator. One accumulator per row,
    instead of one per component, halves the memory and saves a square root per component.
    """
    _, block_size, _, width = vectors.shape
    first_start, second_start = blocks[0] * block_size, blocks[1] * block_size
    rate, accumulator_scale = np.float32(learning_rate), np.float32(ACCUMULATOR_SCALE / dim)
    loss_sum = weight_sum = 0.0
    for index in range(len(pairs)):
        prefetch_pair = get_item(pairs, min(index + _PREFETCH_DISTANCE, len(pairs) - 1))
        prefetch_offsets = (
            2 * width * (first_start + prefetch_pair["first"]),
            2 * width * (second_start + prefetch_pair["second"]),
        )
        for column in range(0, 2 * width, CACHE_LINE_FLOATS):
            simd.prefetch(vectors, prefetch_offsets, column)

        pair = get_item(pairs, index)
        i, j = 2 * (first_start + pair["first"]), 2 * (second_start + pair["second"])
        offsets = i * width, (i + 1) * width, j * width, (j + 1) * width
        paired_offsets = offsets[3], offsets[2], offsets[1], offsets[0]
        squared_norms, dot_products = simd.zeros(offsets, lanes), simd.zeros(offsets[:2], lanes)
        for column in range(0, width, len(lanes)):
            paired_rows = simd.load(vectors, paired_offsets, column, lanes)
            squared_norms += paired_rows * paired_rows
            first_rows = simd.load(vectors, offsets[:2], column, lanes)
            dot_products += first_rows * simd.load(vectors, paired_offsets[:2], column, lanes)
        simd.store(scratch, 0, 0, simd.sum_lanes(squared_norms, dot_products))

        table_index = np.uintp(pair["count"] >> _DROPPED_BIT_COUNT)
        log_count, weight = objective_table[table_index, 0], objective_table[table_index, 1]
        if i == j:  # The two directions of this pair are identical.
            weight *= np.float32(0.5)
        forward_error = (
            scratch[4] + get_item(scalars, 2 * i) + get_item(scalars, 2 * j + 2) - log_count
        )
        reverse_error = (
            scratch[5] + get_item(scalars, 2 * i + 2) + get_item(scalars, 2 * j) - log_count
        )
        loss_sum += weight * (forward_error * forward_error + reverse_error * reverse_error)
        weight_sum += weight

        scales = rate * weight, accumulator_scale * weight * weight
        scratch[0] = _update_scalars(scalars, i, forward_error, scratch[0], scales)
        scratch[1] = _update_scalars(scalars, i + 1, reverse_error, scratch[1], scales)
        scratch[2] = _update_scalars(scalars, j, reverse_error, scratch[2], scales)
        scratch[3] = _update_scalars(scalars, j + 1, forward_error, scratch[3], scales)
        steps = simd.broadcast_lanes(scratch, 0, offsets, lanes)
        for column in range(0, width, len(lanes)):
            simd.add_to_rows(
                vectors, offsets, column, steps * simd.load(vectors, paired_offsets, column, lanes)
            )
    return loss_sum, 2 * weight_sum


@inline
def _update_scalars(
    scalars: Float32Array, row: int, error: Any, squared_norm: Any, scales: tuple[Any, Any]
) -> Any:
    """Update the bias and accumulator of `row`, and return the multiple of its paired row to add.

    `squared_norm` is that of the paired row.
    """
    rate, accumulator_scale = scales
    sensitivity = squared_norm + np.float32(1)  # The change of the prediction for a step of 1.
    accumulator = get_item(scalars, 2 * row + 1) + accumulator_scale * error * error * sensitivity
    # A step corrects at most the full error, which keeps large counts and learning rates stable.
    step = -rate * error / max(np.sqrt(accumulator), rate * sensitivity)
    scalars[np.uintp(2 * row)] += step
    scalars[np.uintp(2 * row + 1)] = accumulator
    return step
