"""Character n-gram vectors, from which out-of-vocabulary words are composed."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError
from natmal.utils.arrays import Array, Int32Array, Matrix, iter_row_blocks
from natmal.vectors.storage.matrix_storage import Storage, create_storage
from natmal.vectors.storage.subword_hashing import NgramHasher

type Indices = NDArray[np.integer[Any]]

_MAX_WORD_LENGTH = 10_000
_GATHER_BLOCK_SIZE = 1 << 17  # elements
_PRESENCE_WEIGHTS = np.array([0, 1], np.float32)


@dataclass(frozen=True, eq=False)
class Subwords:
    """The vectors of hashed character n-grams.

    Attributes
    ----------
    ngrams : NgramHasher
        The function from words to buckets.
    matrix : ndarray of shape (row_count, dim)
        The vectors in the dtype of their file, since a query reads only a few rows.
    buckets, rows : ndarray of int32 or None
        Bucket `buckets[i]` has the vector in row `rows[i]`, and any other bucket is zero. If both
        are None, bucket `i` has row `i`.
    scales : ndarray of shape (row_count,) or None
        The row scales of an int8 `matrix`.
    pruned : bool
        Whether a bucket without a row is excluded from a mean, as in a .ftz file.
    """

    ngrams: NgramHasher
    matrix: Array
    buckets: Int32Array | None = None
    rows: Int32Array | None = None
    scales: Matrix | None = None
    pruned: bool = False

    def __post_init__(self) -> None:
        if self.buckets is None or self.rows is None:
            is_valid = self.buckets is self.rows and len(self.matrix) == self.ngrams.buckets
        else:
            bounds = [(self.buckets, self.ngrams.buckets), (self.rows, len(self.matrix))]
            is_valid = len(self.buckets) == len(self.rows) and all(
                indices.ndim == 1
                and indices.dtype == np.int32
                and (indices.view(np.uint32) < bound).all()
                for indices, bound in bounds
            )
        if not is_valid or not len(self.matrix):
            raise ValueError("its buckets do not match its n-gram vectors")

    def compose_words(self, words: Sequence[str]) -> Matrix:
        """Return the mean n-gram vector of each word, which is zero if no n-gram has a row."""
        if (max_length := max(map(len, words), default=0)) > _MAX_WORD_LENGTH:
            raise InputError(
                f"A word has {max_length:,} characters, and the limit is {_MAX_WORD_LENGTH:,}. "
                "For the vector of a whole text, use embed."
            )
        buckets, counts = self.ngrams.hash_words(words)
        means = self.sum_buckets(buckets, counts)
        means /= np.maximum(self.count_buckets(buckets, counts), 1)[:, None]
        if not np.isfinite(means).all():
            raise InputError("The vector of an n-gram has a number that is not finite.")
        return means

    def compose_word(self, word: str) -> Matrix | None:
        """Return the vector of one word, or None if the case requires `compose_words`."""
        if len(word) > _MAX_WORD_LENGTH or self.pruned:
            return None
        rows, weights = self._locate_buckets(self.ngrams.hash_word(word))
        total: Matrix = weights.dot(_gather_rows(self.matrix, rows))
        if not 0 < total.dot(total) < math.inf:
            return None
        total /= len(rows)
        return total

    def sum_buckets(self, buckets: Indices, counts: Indices) -> Matrix:
        """Return the vector sum of each segment of `buckets`, whose lengths are `counts`."""
        return compute_segment_sums(self.matrix, *self._locate_buckets(buckets), counts)

    def count_buckets(self, buckets: Indices, counts: Indices) -> Matrix:
        """Return the number of buckets that count toward the mean of each segment."""
        if self.pruned:
            segment_ids = np.arange(len(counts)).repeat(counts)
            has_row = self._one_based_rows[buckets] > 0
            counts = np.bincount(segment_ids[has_row], minlength=len(counts))
        return counts.astype(np.float32)

    def get_bucket_vectors(self, buckets: Indices) -> Matrix:
        """Return the vector of each bucket."""
        return self.sum_buckets(buckets, np.ones(len(buckets), np.intp))

    def get_bucket_rows(self) -> Int32Array:
        """Return the row index of each bucket, or -1 for a bucket without a row."""
        if self.buckets is None:
            return np.arange(self.ngrams.buckets, dtype=np.int32)
        return self._one_based_rows - 1

    def to_float32(self) -> Matrix:
        """Return the dequantized matrix."""
        return self._storage[:]

    def apply_rotation(self, rotation: Matrix) -> Subwords:
        """Return a float32 copy whose vectors are multiplied by `rotation`."""
        matrix = np.empty((len(self.matrix), rotation.shape[1]), np.float32)
        for rows in iter_row_blocks(matrix.shape):
            matrix[rows] = self._storage[rows] @ rotation
        return replace(self, matrix=matrix, scales=None)

    def _locate_buckets(self, buckets: Indices) -> tuple[Indices, Matrix]:
        """Return the row of each bucket and its weight, which is 0 for a bucket without a row."""
        if self.buckets is None:
            rows, weights = buckets, np.ones(len(buckets), np.float32)
        else:
            one_based_rows = self._one_based_rows.take(buckets)
            rows, weights = one_based_rows - 1, _PRESENCE_WEIGHTS.take(one_based_rows, mode="clip")
        return rows, self._storage.scale_weights(rows, weights)

    @cached_property
    def _storage(self) -> Storage:
        return create_storage(self.matrix, self.scales)

    @cached_property
    def _one_based_rows(self) -> Int32Array:
        # Zero marks a bucket without a row, so that unwritten pages use no memory.
        one_based_rows = np.zeros(self.ngrams.buckets, np.int32)
        if self.rows is not None:
            one_based_rows[self.buckets] = self.rows + 1
        return one_based_rows


def compute_segment_sums(matrix: Array, rows: Indices, weights: Matrix, counts: Indices) -> Matrix:
    """Return the weighted sum of each segment of `matrix[rows]`, whose lengths are `counts`."""
    dim = matrix.shape[1]
    if len(counts) == 1 and len(rows) * dim <= _GATHER_BLOCK_SIZE:
        return weights[None].dot(_gather_rows(matrix, rows))  # type: ignore[no-any-return]
    sums = np.zeros((len(counts), dim), np.float32)
    starts = counts.cumsum() - counts
    # Segments of equal length form a regular array, which takes one batched matrix product.
    order = counts.argsort(kind="stable")
    sorted_counts = counts[order]
    position = int(sorted_counts.searchsorted(1))
    while position < len(order):
        length = int(sorted_counts[position])
        segments = order[position : sorted_counts.searchsorted(length + 1)]
        for span in iter_row_blocks((length, dim), _GATHER_BLOCK_SIZE):  # splits a long segment
            offsets = np.arange(span.start, min(span.stop, length))
            for block in iter_row_blocks((len(segments), len(offsets), dim), _GATHER_BLOCK_SIZE):
                indices = starts[segments[block], None] + offsets
                products = weights[indices][:, None] @ _gather_rows(matrix, rows[indices])
                sums[segments[block]] += products[:, 0]
        position += len(segments)
    return sums


def _gather_rows(matrix: Array, rows: Indices) -> Array:
    """Return `matrix[rows]`. `take` is twice as fast, but copies a padded or unaligned matrix."""
    flags = matrix.flags
    if flags.c_contiguous and flags.aligned:
        return matrix.take(rows, 0)
    if flags.c_contiguous:
        return matrix.view(np.uint8).take(rows, axis=0).view(matrix.dtype)
    return matrix[rows]
