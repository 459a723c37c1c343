"""Weighted word pairs, stored as row indices into a model's matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from natmal.utils.arrays import BoolArray, Float32Array, Int64Array, Matrix, iter_row_blocks
from natmal.vectors.search import normalize_rows

type RowPairs = NDArray[np.intp]  # Of shape (pair_count, 2).


class WeightedPairs(NamedTuple):
    """Word pairs with weights up to 1 for synonyms, and down to -1 for antonyms."""

    rows: RowPairs
    weights: Float32Array

    def select(self, selector: BoolArray | NDArray[np.intp]) -> WeightedPairs:
        """Return the pairs that a mask or an index array selects."""
        return WeightedPairs(self.rows[selector], self.weights[selector])


NO_PAIRS = WeightedPairs(np.empty((0, 2), np.intp), np.empty(0, np.float32))


def concatenate_pairs(groups: Sequence[WeightedPairs]) -> WeightedPairs:
    """Return the pairs of all `groups`, in order."""
    return WeightedPairs(*map(np.concatenate, zip(*groups, strict=True)))


def deduplicate_pairs(pairs: WeightedPairs) -> WeightedPairs:
    """Return each unordered pair once, with the weight of its first occurrence."""
    rows = np.sort(pairs.rows, axis=1)
    first_indices = np.unique(_encode_pairs(rows), return_index=True)[1]
    return WeightedPairs(rows, pairs.weights).select(first_indices)


def match_pairs(rows: RowPairs, candidates: RowPairs) -> BoolArray:
    """Return a mask of the pairs in `rows` that occur in `candidates`, in either order."""
    return np.isin(_encode_pairs(rows), _encode_pairs(candidates))


def compute_pair_cosines(
    matrix: Matrix, rows: RowPairs, *, is_normalized: bool = False
) -> Float32Array:
    """Return the cosine similarity of each pair of rows of `matrix`."""
    cosines = np.empty(len(rows), np.float32)
    for block in iter_row_blocks((len(rows), matrix.shape[1]), 1 << 16):
        operands = (matrix[indices] for indices in rows[block].T)
        cosines[block] = np.vecdot(*(operands if is_normalized else map(normalize_rows, operands)))
    return cosines


def _encode_pairs(rows: RowPairs) -> Int64Array:
    """Return one integer per pair that does not depend on the order of its two rows."""
    codes: Int64Array = rows.min(axis=1).astype(np.int64) << 32 | rows.max(axis=1)
    return codes
