"""A CSR matrix as plain arrays, because importing SciPy takes longer than many whole jobs."""

from typing import Any, NamedTuple

import numpy as np

from natmal.utils.arrays import Array

type SciPyCsrArray = Any


class CsrMatrix(NamedTuple):
    """The arrays and the column count of a CSR matrix."""

    data: Array
    indices: Array
    indptr: Array
    column_count: int

    @classmethod
    def from_scipy(cls, matrix: SciPyCsrArray) -> CsrMatrix:
        """Return a view of a SciPy CSR array."""
        return cls(matrix.data, matrix.indices, matrix.indptr, matrix.shape[1])

    def to_scipy(self) -> SciPyCsrArray:
        """Return a SciPy CSR array that shares `data` and, below 2**31 entries, `indices`."""
        from scipy.sparse import csr_array

        # With 64-bit offsets, SciPy would convert `indices` to 64 bits too.
        indptr = self.indptr.astype(np.int32 if len(self.data) < 1 << 31 else np.int64, copy=False)
        shape = len(indptr) - 1, self.column_count
        return csr_array((self.data, self.indices, indptr), shape=shape)

    def binarize_and_normalize(self) -> CsrMatrix:
        """Return the binarized matrix, with each row scaled to unit L2 norm."""
        return self._replace(data=np.repeat(self.compute_normalized_values(), np.diff(self.indptr)))

    def compute_normalized_values(self) -> Array:
        """Return the value of the nonzero entries in each binarized and normalized row."""
        values: Array = np.maximum(np.diff(self.indptr), 1).astype(np.float32) ** -0.5
        return values


def stack_horizontally(blocks: list[CsrMatrix]) -> CsrMatrix:
    """Return the horizontal concatenation of `blocks`."""
    if len(blocks) == 1:
        return blocks[0]
    from scipy.sparse import hstack

    return CsrMatrix.from_scipy(hstack([block.to_scipy() for block in blocks], format="csr"))
