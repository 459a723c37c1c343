"""The dominant cost of a sparse SVD: the product of a Gram matrix and a narrow dense panel."""

from natmal.kernels import simd
from natmal.kernels.jit import get_item, kernel
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.utils.arrays import Float32Array, Int32Array

PANEL_WIDTH = 2 * CACHE_LINE_FLOATS
_PREFETCH_DISTANCE = 16  # In nonzero entries.


@kernel
def add_gram_product(
    data: Float32Array,
    indices: Int32Array,
    indptr: Int32Array,
    panel: Float32Array,
    result: Float32Array,
) -> None:
    """Add `A.T @ (A @ panel)` to `result`, in one pass over the CSR matrix A and no transpose."""
    offsets, lanes = (0, CACHE_LINE_FLOATS), simd.CACHE_LINE_LANES
    for row in range(len(indptr) - 1):
        product = simd.zeros(offsets, lanes)
        for entry in range(indptr[row], indptr[row + 1]):
            prefetch_offset = (
                get_item(indices, min(entry + _PREFETCH_DISTANCE, len(indices) - 1)) * PANEL_WIDTH
            )
            simd.prefetch(panel, offsets, prefetch_offset)
            simd.prefetch(result, offsets, prefetch_offset)
            product += get_item(data, entry) * simd.load(
                panel, offsets, get_item(indices, entry) * PANEL_WIDTH, lanes
            )
        for entry in range(indptr[row], indptr[row + 1]):
            simd.add_to_rows(
                result,
                offsets,
                get_item(indices, entry) * PANEL_WIDTH,
                get_item(data, entry) * product,
            )
