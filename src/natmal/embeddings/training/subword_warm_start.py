"""Continue training from existing vectors, where a word is the mean of its n-grams."""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array

from natmal.embeddings.training.subword_layout import SubwordLayout
from natmal.embeddings.training.warm_start import MAX_PRIOR_COUNT, WarmStart
from natmal.utils.arrays import Float32Array
from natmal.vectors.storage.subwords import Subwords


def create_subword_warm_start(
    word_start: WarmStart, layout: SubwordLayout, initial: Subwords | None
) -> WarmStart:
    """Create input rows whose weighted means are the initial word vectors of `word_start`."""
    offsets, rows, weights = layout.composition
    composition = csr_array((weights, rows, offsets))
    membership = csr_array((np.ones_like(weights), rows, offsets)).T
    has_prior, prior_counts = word_start.prior_counts > 0, membership @ word_start.prior_counts
    if initial is None:  # An n-gram starts as the mean of the words that contain it.
        sums, sizes = membership @ word_start.rows, membership @ has_prior.astype(np.float32)
    else:
        values = initial.get_bucket_vectors(layout.buckets)
        entries = np.ones(len(values), np.float32), (layout.bucket_rows, np.arange(len(values)))
        grouping = csr_array(entries, (composition.shape[1], len(values)))
        sums, sizes = grouping @ values, grouping.sum(axis=1)
        prior_counts[sums.any(axis=1)] += MAX_PRIOR_COUNT
    inputs = sums / np.maximum(sizes, 1)[:, None]
    # A word's own row belongs to no other word, so it can absorb the residual.
    word_ids, word_rows = np.flatnonzero(has_prior), layout.word_rows[has_prior]
    if len(word_ids):
        residuals = word_start.rows[word_ids] - composition[word_ids] @ inputs
        inputs[word_rows] += residuals / composition[word_ids, word_rows][:, None]
    return WarmStart(inputs, prior_counts, membership @ word_start.new_counts, word_start.freeze)


def update_subwords(
    initial: Subwords, layout: SubwordLayout, warm_start: WarmStart, inputs: Float32Array
) -> Subwords:
    """Add the change of each input row to its buckets. Unused buckets keep their vectors."""
    initial_matrix = initial.to_float32()
    row_by_bucket = initial.get_bucket_rows()
    # Buckets that share both an initial row and an input row can share the resulting row.
    pairs = (row_by_bucket[layout.buckets].astype(np.int64) + 1) * len(inputs) + layout.bucket_rows
    unique_pairs, pair_indices = np.unique(pairs, return_inverse=True)
    initial_rows, input_rows = np.divmod(unique_pairs, len(inputs))
    updated = inputs[input_rows] - warm_start.rows[input_rows]
    updated[initial_rows > 0] += initial_matrix[initial_rows[initial_rows > 0] - 1]

    row_by_bucket[layout.buckets] = len(initial_matrix) + pair_indices
    buckets = np.flatnonzero(row_by_bucket >= 0).astype(np.int32)
    used_rows, rows = np.unique(row_by_bucket[buckets], return_inverse=True)
    matrix = np.concatenate([initial_matrix[used_rows[: -len(updated) or None]], updated])
    return replace(initial, matrix=matrix, buckets=buckets, rows=rows.astype(np.int32), scales=None)
