"""The input rows that make up each word of a fastText model.

Buckets that occur in exactly the same words always get the same updates, so they share a row. Most
n-grams occur in one word only, and share that word's row. Training is equivalent, on fewer rows.
"""

from typing import NamedTuple

import numpy as np

from natmal.kernels.subword_buffer import SubwordComposition
from natmal.text.vocabulary import Vocabulary
from natmal.utils.arrays import BoolArray, Float32Array, Int32Array, Int64Array, concatenate_ranges
from natmal.vectors.storage.subword_hashing import NgramHasher
from natmal.vectors.storage.subwords import compute_segment_sums


class SubwordLayout(NamedTuple):
    """The assignment of words and hash buckets to input rows."""

    composition: SubwordComposition
    buckets: Int32Array  # The buckets in use.
    bucket_rows: Int32Array  # The row of each of those buckets.
    word_rows: Int32Array  # The row of each word itself.


def build_subword_layout(
    vocabulary: Vocabulary, ngrams: NgramHasher, trained_mask: BoolArray | None = None
) -> SubwordLayout:
    """Assign rows, most frequent first. Trained buckets never share a row with untrained ones."""
    word_count = len(vocabulary)
    buckets, ngram_counts = ngrams.hash_words(vocabulary.words)
    used_mask = np.zeros(ngrams.buckets, bool)
    used_mask[buckets] = True
    # A feature is a word itself or, numbered after all words, a bucket in use.
    bucket_features = used_mask.cumsum(dtype=np.int32)[buckets] + (word_count - 1)
    features: Int64Array = np.append(np.arange(word_count), bucket_features)
    word_ids = np.append(np.arange(word_count), np.arange(word_count).repeat(ngram_counts))

    # A sum of random numbers identifies a set of words, with a collision probability of 2**-64.
    word_hashes = np.random.default_rng(0).integers(1 << 64, size=word_count, dtype=np.uint64)
    signatures = np.zeros(features.max() + 1, np.uint64)
    np.add.at(signatures, features, word_hashes[word_ids])
    if trained_mask is not None:
        signatures[word_count:] += trained_mask[used_mask]
    unique_signatures, feature_groups = np.unique(signatures, return_inverse=True)
    group_count = len(unique_signatures)

    pairs = word_ids * group_count + feature_groups[features]
    pairs, multiplicities = np.unique(pairs, return_counts=True)
    word_ids, groups = np.divmod(pairs, group_count)
    group_frequencies = np.bincount(groups, vocabulary.counts[word_ids])
    group_rows = np.argsort(np.argsort(-group_frequencies, kind="stable")).astype(np.int32)
    weights = (multiplicities / (ngram_counts + 1)[word_ids]).astype(np.float32)
    order = np.argsort(word_ids * group_count - group_rows[groups], kind="stable")
    offsets = word_ids.searchsorted(np.arange(word_count + 1))
    feature_rows = group_rows[feature_groups]
    return SubwordLayout(
        SubwordComposition(offsets, group_rows[groups[order]], weights[order]),
        np.flatnonzero(used_mask).astype(np.int32),
        feature_rows[word_count:],
        feature_rows[:word_count],
    )


def compose_word_vectors(
    inputs: Float32Array, composition: SubwordComposition | None, word_ids: Int64Array
) -> Float32Array:
    """Return the vectors of `word_ids`. Without a `composition`, each word has one row."""
    if composition is None:
        return inputs[word_ids]
    offsets, rows, weights = composition
    sizes = offsets[word_ids + 1] - offsets[word_ids]
    indices = concatenate_ranges(offsets[word_ids], sizes)
    return compute_segment_sums(inputs, rows[indices], weights[indices], sizes)
