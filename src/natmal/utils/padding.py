"""Padding of id sequences to a common length."""

import numpy as np

from natmal.utils.arrays import Array, concatenate_ranges


def pad_sequences(ids: Array, starts: Array, lengths: Array, width: int, padding_id: int) -> Array:
    """Return a matrix whose row i is `ids[starts[i] : starts[i] + lengths[i]]`.

    Each row is truncated to `width`, or padded on the right with `padding_id`.
    """
    lengths = np.minimum(lengths, width)
    padded = np.full((len(lengths), width), padding_id, ids.dtype)
    padded[np.arange(width) < lengths[:, None]] = ids[concatenate_ranges(starts, lengths)]
    return padded
