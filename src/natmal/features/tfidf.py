"""TF-IDF weighting, as scikit-learn's `TfidfTransformer` computes it by default."""

import numpy as np

from natmal.utils.arrays import Array, Float64Array


def compute_idf(document_frequencies: Array, document_count: int) -> Float64Array:
    """Return the smoothed inverse document frequency of each term."""
    idf: Float64Array = np.log((1 + document_count) / (1 + document_frequencies)) + 1
    return idf


def apply_tfidf(data: Array, indices: Array, indptr: Array, idf: Array) -> None:
    """Overwrite the float counts of a CSR matrix with TF-IDF weights, in rows of unit L2 norm."""
    data *= idf[indices]
    entry_counts = np.diff(indptr)
    norms = np.sqrt(np.add.reduceat(data**2, indptr[:-1][entry_counts > 0]))
    data /= np.repeat(norms, entry_counts[entry_counts > 0])
