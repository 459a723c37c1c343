"""Texts as ragged sequences of token ids, and length-bucketed batches of them."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING, Self

import numpy as np

from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Int64Array
from natmal.utils.formatting import format_count
from natmal.utils.padding import pad_sequences

if TYPE_CHECKING:
    from scipy.sparse import csr_array

PADDING_ID = 0

_BATCHES_PER_POOL = 24
_TOKEN_BUDGET_PER_ROW = 128  # a batch of longer texts has fewer rows, which bounds its memory

_logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Sequences:
    """A ragged array: text `i` has the token ids `ids[offsets[i] : offsets[i + 1]]`."""

    ids: Int64Array
    offsets: Int64Array

    @classmethod
    def from_lists(cls, id_lists: Sequence[Sequence[int]]) -> Self:
        ids = np.fromiter(chain.from_iterable(id_lists), np.int64)
        return cls(ids, np.cumsum([0, *map(len, id_lists)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def get_ids(self, row_index: int) -> Int64Array:
        return self.ids[self.offsets[row_index] : self.offsets[row_index + 1]]

    def get_lengths(self, row_indices: Int64Array) -> Int64Array:
        return self.offsets[row_indices + 1] - self.offsets[row_indices]

    def pad_rows(self, row_indices: Int64Array, min_length: int = 1) -> Int64Array:
        """Return the ids of these texts as a matrix, padded on the right with `PADDING_ID`."""
        lengths = self.get_lengths(row_indices)
        width = int(lengths.max(initial=min_length))
        return pad_sequences(self.ids, self.offsets[row_indices], lengths, width, PADDING_ID)

    def create_presence_matrix(self) -> csr_array:
        """Return the boolean matrix with a row per text and a column per id up to the largest."""
        from scipy.sparse import csr_array

        shape = len(self), self.ids.max(initial=PADDING_ID) + 1
        matrix = csr_array((np.ones(len(self.ids), bool), self.ids, self.offsets), shape, copy=True)
        matrix.sum_duplicates()
        return matrix

    def create_sorted_batches(self, row_indices: Int64Array, batch_size: int) -> list[Int64Array]:
        """Split the rows, longest first, into batches of at most `batch_size`."""
        row_indices = row_indices[np.argsort(-self.get_lengths(row_indices), kind="stable")]
        lengths, batches, start = self.get_lengths(row_indices), [], 0
        token_budget = batch_size * _TOKEN_BUDGET_PER_ROW
        while start < len(row_indices):
            row_count = max(1, token_budget // max(lengths[start], _TOKEN_BUDGET_PER_ROW))
            batches.append(row_indices[start : (start := start + row_count)])
        return batches

    def create_shuffled_batches(
        self, row_indices: Int64Array, batch_size: int, rng: np.random.Generator
    ) -> list[Int64Array]:
        """Sort the rows by length within random pools, so that batches differ between epochs."""
        row_indices, pool_size = rng.permutation(row_indices), batch_size * _BATCHES_PER_POOL
        batches = [
            batch
            for start in range(0, len(row_indices), pool_size)
            for batch in self.create_sorted_batches(
                row_indices[start : start + pool_size], batch_size
            )
        ]
        return [batches[index] for index in rng.permutation(len(batches))]


def log_truncation(truncated_count: int) -> None:
    """Log the number of truncated texts, unless it is 0."""
    if truncated_count:
        _logger.info(
            f"Truncated {format_count(truncated_count, 'long text')} at the model's "
            f"{format_parameter_name('max_length')}."
        )
