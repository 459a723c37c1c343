"""Exact cosine search, computed in tiles so that memory use is bounded."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError
from natmal.utils.arrays import Array, Int32Array, Matrix, iter_row_blocks
from natmal.vectors.storage.matrix_storage import Storage

type IndexArray = NDArray[np.intp]
# Row indices and their scores, in descending order of score.
type Ranking = tuple[IndexArray, Matrix]

_TILE_SIZE = 1 << 19  # scores
_MAX_QUERY_BATCH_SIZE = 1024
_GRAPH_BATCH_SIZE = 256
_MAX_FLOAT64_ROW_COUNT = 8
_CANCELLATION_TOLERANCE = 1e-12  # relative; well above the rounding error of float64


def compute_row_norms(matrix: Matrix) -> Matrix:
    """Return the L2 norm of each row as a divisor: 1 for a zero row, NaN for a non-finite row."""
    with np.errstate(all="ignore"):
        norms: Matrix = np.sqrt(np.vecdot(matrix, matrix))
        # The squares of very large or very small numbers overflow or underflow float32.
        extreme_rows = np.flatnonzero(~((norms > 1e-15) & (norms < 1e15)))
        for block in iter_row_blocks((len(extreme_rows), matrix.shape[1])):
            exact_norms = np.linalg.norm(matrix[extreme_rows[block]].astype(np.float64), axis=1)
            divisors = np.minimum(exact_norms + (exact_norms == 0), np.finfo(np.float32).max)
            norms[extreme_rows[block]] = np.where(np.isfinite(exact_norms), divisors, np.nan)
    return norms


def compute_storage_norms(storage: Storage) -> Matrix:
    """Apply `compute_row_norms` to a storage, without dequantizing all of it at once."""
    norms = np.empty(len(storage), np.float32)
    for rows in iter_row_blocks(storage.values.shape, 1 << 20):
        norms[rows] = compute_row_norms(storage[rows])
    return norms


def normalize_rows(matrix: Matrix) -> Matrix:
    """Return the L2-normalized rows. A zero row stays zero."""
    if len(matrix) > _MAX_FLOAT64_ROW_COUNT:
        return matrix / compute_row_norms(matrix)[:, None]
    rows = matrix.astype(np.float64)  # the square of any float32 fits, so no range check is needed
    rows /= np.sqrt(np.vecdot(rows, rows) + 1e-300)[:, None]
    return rows.astype(np.float32)


def combine_terms(vectors: Matrix, weights: Matrix, normalize_mask: list[bool]) -> Matrix:
    """Return the normalized weighted sum of `vectors`, of shape (1, dim).

    The vectors that `normalize_mask` selects are normalized before the sum.

    Raises
    ------
    InputError
        If nonzero terms cancel, so that the query has no direction.
    """
    rows = vectors.astype(np.float64)
    coefficients, magnitude = [], 0.0
    for weight, squared_norm, should_normalize in zip(
        weights.tolist(), np.vecdot(rows, rows).tolist(), normalize_mask, strict=True
    ):
        norm = math.sqrt(squared_norm)
        coefficients.append(weight / (norm or 1) if should_normalize else weight)
        magnitude += abs(coefficients[-1]) * norm
    total = np.dot(coefficients, rows)
    total_norm = math.sqrt(total.dot(total))
    if total_norm < _CANCELLATION_TOLERANCE * magnitude:
        raise InputError("The terms of the query cancel out, so it has no nearest words.")
    total /= total_norm or 1
    return np.array(total, np.float32, ndmin=2)


def compute_cosine(first_vector: Matrix, second_vector: Matrix) -> float:
    """Return the cosine similarity of two vectors, which is 0 if either is zero."""
    first, second = first_vector.astype(np.float64), second_vector.astype(np.float64)
    norm_product = math.sqrt(first.dot(first) * second.dot(second))
    return max(-1.0, min(float(first.dot(second)) / (norm_product or 1), 1.0))


def compute_cosines(queries: Matrix, storage: Storage, norms: Matrix) -> Matrix:
    """Return the cosines of normalized queries with all rows. Rounding can exceed [-1, 1]."""
    if len(queries) > storage.values.shape[1]:  # divide the smaller of the rows and the scores
        return queries @ (storage[:] / norms[:, None]).T
    scores = storage.compute_dot_products(queries)
    scores /= norms
    return scores


def find_nearest_rows(
    queries: Matrix, storage: Storage, norms: Matrix, count: int
) -> Iterator[Ranking]:
    """Yield the `count` nearest rows to each normalized query."""
    batch_size = min(_MAX_QUERY_BATCH_SIZE, max(1, _TILE_SIZE // 4 // count))
    for batch_start in range(0, len(queries), batch_size):
        batch = queries[batch_start : batch_start + batch_size]
        accumulator = _TopKAccumulator(len(batch), count)
        tile_row_count = _TILE_SIZE // len(batch)
        for start in range(0, len(storage), tile_row_count):
            tile = slice(start, start + tile_row_count)
            accumulator.add_scores(
                compute_cosines(batch, storage.slice_rows(tile), norms[tile]), start
            )
        for rows, scores in accumulator.iter_rankings():
            yield rows, scores.clip(-1, 1)


def build_neighbor_graph(unit_rows: Matrix, neighbor_count: int) -> tuple[Int32Array, Matrix]:
    """Return the indices and cosines of each row's exact nearest other rows, in arbitrary order.

    `find_nearest_rows` would spend most of its time sorting them. Here the candidates are
    split into buckets, and only the `neighbor_count` buckets with the highest maxima can contain a
    neighbor.
    """
    row_count = len(unit_rows)
    bucket_size = max(1, round((row_count / neighbor_count) ** 0.5))
    bucket_count = -(-row_count // bucket_size)
    indices = np.empty((row_count, neighbor_count), np.int32)
    cosines = np.empty((row_count, neighbor_count), np.float32)
    buffer_shape = min(_GRAPH_BATCH_SIZE, row_count), bucket_size * bucket_count
    score_buffer = np.full(buffer_shape, -np.inf, np.float32)
    bucket_offsets = bucket_count * np.arange(bucket_size)[:, None]
    for start in range(0, row_count, _GRAPH_BATCH_SIZE):
        batch = slice(start, start + _GRAPH_BATCH_SIZE)
        scores = score_buffer[: len(unit_rows[batch])]
        np.matmul(unit_rows[batch], unit_rows.T, out=scores[:, :row_count])
        np.fill_diagonal(scores[:, batch], -np.inf)
        bucket_maxima = scores.reshape(-1, bucket_size, bucket_count).max(axis=1)
        top_buckets = bucket_maxima.argpartition(-neighbor_count)[:, None, -neighbor_count:]
        candidates = (top_buckets + bucket_offsets).reshape(len(scores), -1)
        candidate_scores = np.take_along_axis(scores, candidates, 1)
        top_candidates = candidate_scores.argpartition(-neighbor_count)[:, -neighbor_count:]
        indices[batch] = np.take_along_axis(candidates, top_candidates, 1)
        cosines[batch] = np.take_along_axis(scores, indices[batch], 1)
    return indices, cosines


def compute_cosmul_scores(
    terms: Matrix, weights: Matrix, storage: Storage, norms: Matrix
) -> Matrix:
    """Return the 3CosMul score (Levy and Goldberg, 2014) of every row, for normalized terms."""
    products = np.ones((2, len(storage)), np.float32)
    for term, weight in zip(terms, weights.tolist(), strict=True):
        factors = compute_cosines(term[None], storage, norms)[0]
        factors += 1
        factors *= 0.5
        factors[factors < 0] = 0  # rounding error
        products[int(weight < 0)] *= factors if abs(weight) == 1 else factors ** abs(weight)
    scores: Matrix = products[0] / (products[1] + 1e-6)
    return scores


def select_top_k(scores: Array, count: int) -> Ranking:
    """Return the indices and values of the `count` highest scores. Ties go to the lower index."""
    sample = scores[:: min(16, len(scores) // (16 * count + 1) + 1)].copy()
    threshold = -np.inf
    if 0 < count < len(sample):
        sample.partition(-count)
        threshold = sample[-count]
    rows = (scores >= threshold).nonzero()[0]
    rows = rows[(-scores[rows]).argsort(kind="stable")[:count]]
    return rows, scores[rows]


class _TopKAccumulator:
    """Streaming top-k selection for a batch of queries. Ties go to the lower row index.

    Each query has a threshold that a candidate must reach, so most scores cost one comparison.
    """

    def __init__(self, query_count: int, k: int) -> None:
        self._k = k
        self._thresholds = np.full(query_count, -np.inf, np.float32)
        self._candidates = [(np.empty(0, np.intp), np.empty(0, np.intp), np.empty(0, np.float32))]
        self._unpruned_count = 0

    def add_scores(self, scores: Matrix, start: int) -> None:
        """Add each query's scores for consecutive rows, of which the first is `start`."""
        if self._unpruned_count > len(self._thresholds) * self._k:
            self._prune_candidates()
        row_count = scores.shape[1]
        if start == 0 and row_count > self._k:
            sample = scores[:, : max(self._k * 16, row_count // 16)]
            self._thresholds = np.partition(sample, -self._k)[:, -self._k].copy()
        flat_indices = np.flatnonzero(scores >= self._thresholds[:, None])
        query_indices, row_offsets = np.divmod(flat_indices, row_count)
        self._candidates.append((query_indices, row_offsets + start, scores.ravel()[flat_indices]))
        self._unpruned_count += len(flat_indices)

    def iter_rankings(self) -> Iterator[Ranking]:
        """Return the ranking of each query."""
        self._prune_candidates()
        query_indices, rows, scores = self._candidates[0]
        boundaries = query_indices.searchsorted(np.arange(len(self._thresholds) + 1)).tolist()
        return ((rows[start:end], scores[start:end]) for start, end in pairwise(boundaries))

    def _prune_candidates(self) -> None:
        query_indices, rows, scores = map(np.concatenate, zip(*self._candidates, strict=True))
        order = np.lexsort((-scores, query_indices))
        ranks = np.arange(len(order)) - query_indices[order].searchsorted(query_indices[order])
        top_k, kth = order[ranks < self._k], order[ranks == self._k - 1]
        self._thresholds[query_indices[kth]] = np.nextafter(scores[kth], np.float32(np.inf))
        self._candidates = [(query_indices[top_k], rows[top_k], scores[top_k])]
        self._unpruned_count = 0
