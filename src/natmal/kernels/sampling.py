"""Counter-based random sampling. Each sample is a hash of a counter, independent of the thread."""

import numpy as np

from natmal.kernels.jit import inline, kernel
from natmal.utils.arrays import Float64Array, Int64Array, UInt32Array

MAX_THRESHOLD = 0xFFFFFFFF  # A probability is stored as a 32-bit threshold. This one represents 1.
U64 = np.uint64


@inline
def generate_random_bits(counter: int) -> np.uint64:
    """Return the output of SplitMix64 at step `counter`."""
    bits = U64(counter) * U64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> U64(30))) * U64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> U64(27))) * U64(0x94D049BB133111EB)
    return bits ^ (bits >> U64(31))


@inline
def sample_bounded_integer(bits: np.uint64, bound: int) -> int:
    """Map the upper 32 of the random `bits` to an integer in [0, `bound`)."""
    return int(np.int64(((bits >> U64(32)) * U64(bound)) >> U64(32)))


@kernel
def fill_alias_table(weights: Float64Array, order: Int64Array, table: UInt32Array) -> None:
    """Fill `table` by Walker's alias method, overwriting `weights`.

    `weights` has a mean of 1, and `order` sorts it in ascending order. Row w of `table` holds the
    probability threshold for accepting word w, and the alias that is returned otherwise.
    """
    small_index, large_index = 0, len(order) - 1
    for word in order:
        table[word, 0], table[word, 1] = MAX_THRESHOLD, word
    while small_index < large_index:
        if weights[order[large_index]] < 1:  # Its residual weight now needs an alias too.
            underfull_word = order[large_index]
            large_index -= 1
        else:
            underfull_word = order[small_index]
            small_index += 1
        table[underfull_word, 0], table[underfull_word, 1] = (
            min(max(weights[underfull_word], 0), 1) * MAX_THRESHOLD,
            order[large_index],
        )
        weights[order[large_index]] -= 1 - weights[underfull_word]


@inline
def sample_alias_table(table: UInt32Array, bits: np.uint64) -> int:
    """Return the word of an alias table that the random `bits` select."""
    word = sample_bounded_integer(bits, len(table))
    is_aliased = int(np.uint32(bits) > table[word, 0])
    return word + is_aliased * (int(table[word, 1]) - word)  # A branch would be unpredictable.


@inline
def sample_bernoulli(threshold: int, counter: int) -> bool:
    """Return True with the probability that the 32-bit `threshold` represents."""
    return bool(np.uint32(generate_random_bits(counter)) <= threshold)
