"""The weight deltas that workers exchange after each round."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from natmal.embeddings.training.backends.ray.sync_schedule import RowLevels
from natmal.kernels.delta_codec import BFloat16Array, add_deltas, apply_deltas
from natmal.utils.arrays import BoolArray, Float32Array


class RowDeltas(NamedTuple):
    """The deltas of a range of rows of one matrix, in the order of its `RowLevels`."""

    start_index: int
    changed_mask: BoolArray
    values: BFloat16Array  # One row for each true element of `changed_mask`.


type DeltaPartition = Sequence[RowDeltas]  # For the input matrix and the output matrix.


def merge_partitions(partitions: Sequence[DeltaPartition]) -> DeltaPartition:
    """Sum the workers' deltas of the same row ranges, in a deterministic order."""
    return [reduce(_add_row_deltas, deltas) for deltas in zip(*partitions, strict=True)]


def _add_row_deltas(left: RowDeltas, right: RowDeltas) -> RowDeltas:
    changed_mask = left.changed_mask | right.changed_mask
    sums = np.empty((np.count_nonzero(changed_mask), left.values.shape[1]), np.uint16)
    add_deltas(left.changed_mask, left.values, right.changed_mask, right.values, sums)
    return RowDeltas(left.start_index, changed_mask, sums)


def apply_partition(
    partition: DeltaPartition,
    row_levels: Sequence[RowLevels],
    weights: Sequence[Float32Array],
    synchronized_weights: Sequence[Float32Array],
) -> None:
    """Add `partition` to `synchronized_weights`, and copy the changed rows to `weights`."""
    for index, (start_index, changed_mask, values) in enumerate(partition):
        rows = row_levels[index].rows[start_index : start_index + len(changed_mask)]
        apply_deltas(weights[index], synchronized_weights[index], rows, changed_mask, values)


def count_partition_bytes(partition: DeltaPartition) -> int:
    """Return the size of the arrays in `partition`."""
    return sum(deltas.changed_mask.nbytes + deltas.values.nbytes for deltas in partition)
