"""Array type aliases and index helpers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Matrix = NDArray[np.float32]
type BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type Int32Array = NDArray[np.int32]
type Int64Array = NDArray[np.int64]
type UInt32Array = NDArray[np.uint32]


def iter_row_blocks(shape: tuple[int, ...], element_count: int = 1 << 18) -> Iterator[slice]:
    """Yield row slices of about `element_count` elements, to keep temporary arrays small."""
    step = max(1, element_count // max(1, math.prod(shape[1:])))
    return (slice(start, start + step) for start in range(0, shape[0], step))


def concatenate_ranges(starts: NDArray[np.integer], sizes: NDArray[np.integer]) -> Int64Array:
    """Return the concatenation of `arange(start, start + size)` for each start and size."""
    indices: Int64Array = np.arange(sizes.sum()) + (starts - sizes.cumsum() + sizes).repeat(sizes)
    return indices
