"""Detection and joining of the pairs of adjacent ids that are phrases.

A pair is a phrase only if its count reaches `weights[first] * weights[second]`. Most pairs are too
rare, and counting all of them would take memory proportional to the corpus. So one pass counts into
a small sketch, which can only overestimate, and a second pass counts exactly the pairs that the
sketch does not exclude. A pair is encoded as `first << 32 | second`.
"""

from typing import Any

from natmal.kernels.jit import kernel
from natmal.kernels.simd import prefetch
from natmal.kernels.token_table import U64, hash_pair
from natmal.utils.arrays import Array

_MAX_SKETCH_COUNT = 255
_PREFETCH_DISTANCE = 16


@kernel
def find_candidate_pairs(
    ids: Array, counts: Array, weights: Array, min_count: int, pairs: Array
) -> Any:
    """Write each pair whose words are frequent enough for a phrase, and return the pair count."""
    pair_count = U64(0)
    for index in range(len(ids) - 1):
        first, second = U64(ids[index]), U64(ids[index + 1])
        pairs[pair_count] = first << U64(32) | second
        required_count = max(min_count, weights[first] * weights[second])
        pair_count += U64(min(counts[first], counts[second]) >= required_count)
    return pair_count


@kernel
def update_sketch(pairs: Array, sketch: Array) -> None:
    """Increment the saturating counter of each pair."""
    mask = U64(len(sketch) - 1)
    for index in range(len(pairs)):
        if index + _PREFETCH_DISTANCE < len(pairs):
            prefetch(sketch, hash_pair(pairs[index + _PREFETCH_DISTANCE], U64(0)) & mask)
        slot = hash_pair(pairs[index], U64(0)) & mask
        sketch[slot] += sketch[slot] < _MAX_SKETCH_COUNT


@kernel
def filter_pairs(pairs: Array, sketch: Array, weights: Array, min_count: int) -> Any:
    """Move the pairs that the sketch does not exclude to the front, and return their count."""
    mask, kept_count = U64(len(sketch) - 1), U64(0)
    for index in range(len(pairs)):
        if index + _PREFETCH_DISTANCE < len(pairs):
            prefetch(sketch, hash_pair(pairs[index + _PREFETCH_DISTANCE], U64(0)) & mask)
        pair = pairs[kept_count] = pairs[index]
        required_count = max(min_count, weights[pair >> U64(32)] * weights[pair & U64(0xFFFFFFFF)])
        estimated_count = sketch[hash_pair(pair, U64(0)) & mask]
        kept_count += U64(estimated_count >= min(required_count, _MAX_SKETCH_COUNT))
    return kept_count


@kernel
def join_pairs(
    ids: Array, offsets: Array, second_ids: Array, phrase_ids: Array, counts: Array
) -> tuple[int, int]:
    """Join pairs from left to right, in place, and update `counts`.

    The ids that can follow `first` are `second_ids[offsets[first]:offsets[first + 1]]`, sorted.
    Return the numbers of ids read and written. A last id that is not joined is left unread, for the
    next block.
    """
    read_count = written_count = 0
    while read_count < len(ids) - 1:
        first, second = ids[read_count], ids[read_count + 1]
        low, end = offsets[first], offsets[first + 1]
        high = end
        while low < high:
            middle = (low + high) >> 1
            low, high = (middle + 1, high) if second_ids[middle] < second else (low, middle)
        if low < end and second_ids[low] == second:
            counts[first] -= 1
            counts[second] -= 1
            first = phrase_ids[low]
            counts[first] += 1
            read_count += 1
        ids[written_count] = first
        read_count += 1
        written_count += 1
    return read_count, written_count
