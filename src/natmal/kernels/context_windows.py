"""Subsampling of a corpus chunk, and the context window of each remaining token."""

from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.sampling import (
    MAX_THRESHOLD,
    generate_random_bits,
    sample_bernoulli,
    sample_bounded_integer,
)
from natmal.utils.arrays import Float64Array, Int32Array, Int64Array, UInt32Array

END_OF_LINE = -1  # The id that follows the last token of each line.


class ChunkedCorpus(NamedTuple):
    """The token ids of a corpus, and the parameters that define its training windows."""

    ids: Int32Array
    token_count: int  # Number of ids that are not line ends.
    keep_thresholds: UInt32Array  # Probability of keeping each word. The last is for line ends.
    chunk_size: int  # Number of ids that are processed together.
    window: int
    fixed_window: bool


class Windows(NamedTuple):
    """The context of `words[i]` is `words[left[i] : right[i] + 1]`, excluding position i."""

    words: Int32Array
    left: Int32Array
    right: Int32Array
    kept_ids: Int32Array  # The ids that subsampling keeps, including line ends.


def create_chunked_corpus(
    ids: Int32Array,
    token_count: int,
    keep_probabilities: Float64Array,
    chunk_size: int,
    window: int,
    fixed_window: bool,
) -> ChunkedCorpus:
    """Return the kernels' view of a corpus, given the keep probability of each word."""
    thresholds = (np.append(keep_probabilities, 1) * MAX_THRESHOLD).astype(np.uint32)
    return ChunkedCorpus(ids, token_count, thresholds, chunk_size, int(window), fixed_window)


def allocate_windows(corpus: ChunkedCorpus) -> Windows:
    """Allocate the buffers for the windows of one chunk."""
    return Windows(*np.zeros((4, get_windows_capacity(corpus)), np.int32))


def estimate_context_size(corpus: ChunkedCorpus) -> float:
    """Estimate the mean context size. Random window sizes halve it, and short lines limit it."""
    untruncated_size = 2 * corpus.window if corpus.fixed_window else corpus.window + 1
    return max(
        1, min(untruncated_size, corpus.token_count / (len(corpus.ids) - corpus.token_count) - 1)
    )


def get_windows_capacity(corpus: ChunkedCorpus) -> int:
    """Return the required length of the arrays of `Windows`."""
    return corpus.chunk_size + 2 * min(corpus.window, len(corpus.ids)) + 1


@kernel
def estimate_chunk_costs(corpus: ChunkedCorpus, costs: Int64Array) -> None:
    """Fill `costs` with values proportional to each chunk's expected number of kept tokens."""
    for chunk_index in range(len(costs)):
        cost = 0
        for word in corpus.ids[
            chunk_index * corpus.chunk_size : (chunk_index + 1) * corpus.chunk_size
        ]:
            cost += corpus.keep_thresholds[word] * (word != END_OF_LINE)
        costs[chunk_index] = cost


@kernel
def find_windows(
    corpus: ChunkedCorpus, start: int, seed: int, windows: Windows
) -> tuple[int, int, int]:
    """Fill `windows` for the chunk at `start`, and return `begin`, `end` and the token count.

    `windows.words[begin:end]` belongs to the chunk. The tokens around it belong to other chunks of
    the same lines, and serve only as context. A token that is alone in its line is excluded.
    """
    words, left, right, kept_ids = windows
    kept_begin, kept_end, kept_count = _subsample_chunk(corpus, start, seed, kept_ids)
    begin = end = count = line_start = 0
    for line_end in range(kept_count):
        if get_item(kept_ids, line_end) != END_OF_LINE:
            continue
        first_position, line_length = count, line_end - line_start
        for index in range(line_start, line_end if line_length > 1 else 0):
            effective_window = corpus.window
            if not corpus.fixed_window:
                effective_window = 1 + sample_bounded_integer(
                    generate_random_bits(seed - start - index), effective_window
                )
            words[count] = get_item(kept_ids, index)
            left[count] = max(count - effective_window, first_position)
            right[count] = min(count + effective_window, first_position + line_length - 1)
            begin += index < kept_begin
            end += index < kept_end
            count += 1
        line_start = line_end + 1
    return begin, end, count


@inline
def _subsample_chunk(
    corpus: ChunkedCorpus, start: int, seed: int, kept_ids: Int32Array
) -> tuple[int, int, int]:
    """Write the chunk's kept ids, up to `window` context ids on each side, and a line end.

    Return the range of the chunk's own ids, and the total count.
    """
    ids, stop = corpus.ids, min(start + corpus.chunk_size, len(corpus.ids))
    begin = _append_context(corpus, start - 1, -1, seed, kept_ids, 0)
    for index in range(begin >> 1):
        kept_ids[index], kept_ids[begin - 1 - index] = kept_ids[begin - 1 - index], kept_ids[index]
    end = begin
    for index in range(start, stop):
        kept_ids[end] = word = get_item(ids, index)
        end += sample_bernoulli(corpus.keep_thresholds[word], seed + index)
    size = _append_context(corpus, stop, 1, seed, kept_ids, end)
    kept_ids[size] = END_OF_LINE
    return begin, end, size + 1


@inline
def _append_context(
    corpus: ChunkedCorpus, index: int, direction: int, seed: int, kept_ids: Int32Array, size: int
) -> int:
    """Append up to `window` kept ids of one line, starting at `index`. Return the new size."""
    max_size = size + corpus.window
    while size < max_size and 0 <= index < len(corpus.ids) and corpus.ids[index] != END_OF_LINE:
        kept_ids[size] = corpus.ids[index]
        size += sample_bernoulli(corpus.keep_thresholds[corpus.ids[index]], seed + index)
        index += direction
    return size
