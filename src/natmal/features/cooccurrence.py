"""Word co-occurrence counts. A context word at distance d counts 1 / d."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from natmal.features.term_counts import CsrMatrix
from natmal.io.array_store import ArrayHandle, SpillableArrayStore
from natmal.kernels.cooccurrence import build_position_index, count_neighbors
from natmal.kernels.glove import MAX_BLOCK_WORD_COUNT
from natmal.utils.arrays import Int32Array, Int64Array
from natmal.utils.parallel import map_jobs
from natmal.utils.progress import show_progress

type InvertedIndex = tuple[Int64Array, Int32Array]  # Each word's offset, and the positions.

SEGMENT_ID_COUNT = 1 << 25  # The token ids that are indexed at a time.
_PAIRS_PER_TILE = 120_000
_MIN_BLOCK_WORD_COUNT = 32
_MAX_BLOCK_COUNT = 256


class CooccurrenceCounter:
    """Counts pairs in stripes: with n blocks, stripe b has the rows b, b + n, b + 2n, and so on.

    The matrix is symmetric. With `lower_triangle`, rows end at the diagonal, so each pair is
    stored once.
    """

    def __init__(
        self, ids: Int32Array, word_count: int, window: int, *, lower_triangle: bool
    ) -> None:
        self._ids, self._word_count, self._is_triangular = ids, word_count, lower_triangle
        self._weights = 1 / np.arange(1, min(window, len(ids)) + 1)
        self._abort_flag = np.zeros(1, np.int64)
        preferred_count = math.isqrt(len(ids) * window // _PAIRS_PER_TILE)
        max_count = min(word_count // _MIN_BLOCK_WORD_COUNT, _MAX_BLOCK_COUNT)
        min_count = math.ceil(word_count / MAX_BLOCK_WORD_COUNT)
        self.block_count = max(min(preferred_count, max_count), min_count)

    def count_pairs[Result](
        self,
        process_stripe: Callable[[int, csr_array], Result],
        store: SpillableArrayStore,
        thread_count: int,
    ) -> list[Result]:
        """Return each `process_stripe(block, stripe)`, called on the thread that completes it."""
        partial_stripes: list[list[list[ArrayHandle]]] = [[] for _ in range(self.block_count)]

        def count_block(offset: int, index: InvertedIndex, block: int) -> Any:
            stripe = self._count_stripe(block, offset, index)
            advance(len(index[1]) / self.block_count)
            if offset + SEGMENT_ID_COUNT < len(self._ids):
                arrays = (stripe.data, stripe.indices, stripe.indptr)
                return partial_stripes[block].append([store.put(array) for array in arrays])
            if partial_stripes[block]:
                stripe += _sum_stripes(partial_stripes[block], stripe.shape)
                partial_stripes[block].clear()
            return process_stripe(block, stripe)

        with show_progress("Counting", len(self._ids), "words") as advance:
            for offset in range(0, len(self._ids), SEGMENT_ID_COUNT):
                index = build_position_index(
                    self._ids[offset : offset + SEGMENT_ID_COUNT], self._word_count
                )
                job, abort = partial(count_block, offset, index), partial(self._abort_flag.fill, 1)
                results = map_jobs(job, range(self.block_count), thread_count, abort)
        return results

    def _count_stripe(self, block: int, offset: int, index: InvertedIndex) -> csr_array:
        word_ids = np.arange(block, self._word_count, self.block_count)
        limits = word_ids + 1 if self._is_triangular else np.full_like(word_ids, self._word_count)
        context_counts = (index[0][word_ids + 1] - index[0][word_ids]) * 2 * len(self._weights)
        capacity = np.minimum(context_counts, limits).sum() + 1
        data, indices = np.empty(capacity, np.float32), np.empty(capacity, np.int32)
        indptr = np.zeros(len(word_ids) + 1, np.int64)
        scratch = np.zeros(self._word_count), np.empty(self._word_count + 1, np.int32)
        output, abort_flag = (data, indices, indptr), self._abort_flag
        count_neighbors(
            self._ids, offset, index, word_ids, limits, self._weights, scratch, output, abort_flag
        )
        if abort_flag[0]:
            raise KeyboardInterrupt
        entries = slice(indptr[-1])
        return CsrMatrix(data[entries], indices[entries], indptr, self._word_count).to_scipy()


def _sum_stripes(stripes: list[list[ArrayHandle]], shape: tuple[int, int]) -> csr_array:
    """Sum pairwise, so that few stripes are in memory at once and none is copied often."""
    if len(stripes) == 1:
        return csr_array(tuple(array[:] for array in stripes[0]), shape=shape)
    middle = len(stripes) // 2
    return _sum_stripes(stripes[:middle], shape) + _sum_stripes(stripes[middle:], shape)
