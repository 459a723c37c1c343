"""A one-to-many mapping of ids."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from natmal.io.temporary_arrays import IDS_PER_BLOCK
from natmal.kernels.token_table import expand_ids
from natmal.utils.arrays import Array

DROP = -2  # the new id of an id that a mapping removes


@dataclass(frozen=True)
class IdMapping:
    """Maps each id to `values[offsets[id]:offsets[id + 1]]`, which can be empty."""

    offsets: Array
    values: Array

    @classmethod
    def create_identity(cls, id_count: int) -> IdMapping:
        """Return the mapping of each id below `id_count` to itself."""
        return cls(np.arange(id_count + 1), np.arange(id_count, dtype=np.int32))

    def compose_mapping(self, new_ids: Array) -> IdMapping:
        """Return this mapping followed by a lookup in `new_ids`, where DROP removes a value."""
        values = new_ids.astype(np.int32, copy=False)[self.values]
        keep_mask = values != DROP
        if keep_mask.all():
            return IdMapping(self.offsets, values)
        kept_counts = np.zeros(len(values) + 1, np.int64)
        kept_counts[1:] = keep_mask
        return IdMapping(np.cumsum(kept_counts, out=kept_counts)[self.offsets], values[keep_mask])

    def map_blocks(self, blocks: Iterable[Array]) -> Iterator[Array]:
        """Yield the mapped ids of `blocks`, in blocks of bounded size."""
        capacity = max(IDS_PER_BLOCK, np.diff(self.offsets).max())
        for ids in blocks:
            while len(ids):
                output = np.empty(capacity, np.int32)
                read_count, written_count = expand_ids(ids, self.offsets, self.values, output)
                ids = ids[read_count:]
                yield output[:written_count]
