"""Cache-line alignment and padding of the weight matrices."""

import numpy as np

from natmal.utils.arrays import Float32Array

CACHE_LINE_FLOATS = 16


def get_padded_width(dim: int) -> int:
    """Round `dim` up to a multiple of the cache line, which every register width divides."""
    return -(-dim // CACHE_LINE_FLOATS) * CACHE_LINE_FLOATS


def aligned_zeros(size: int) -> Float32Array:
    """Return `size` float32 zeros that start at a cache-line boundary."""
    buffer = np.zeros(size + CACHE_LINE_FLOATS, np.float32)
    return buffer[-buffer.ctypes.data // buffer.itemsize % CACHE_LINE_FLOATS :][:size]
