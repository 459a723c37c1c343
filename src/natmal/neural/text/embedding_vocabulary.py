"""The embedding rows of a token: one for the word, and one for each of its character n-grams."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Self

import numpy as np
from scipy.sparse import csr_array, hstack

from natmal.neural.sequences import PADDING_ID, Sequences
from natmal.utils.arrays import Array, Int32Array, Int64Array
from natmal.vectors.storage.key_index import TokenIndex
from natmal.vectors.storage.subword_hashing import MAX_BUCKET_COUNT, NgramHasher

_MAX_WORD_COUNT = 100_000
_MAX_NGRAM_COUNT = 200_000
_MAX_HASHED_CHARACTERS = 40  # of a token: a longer one is a URL or noise


@dataclass(frozen=True)
class TokenizedTexts:
    """Texts as indices into their own distinct `tokens`. Token 0 is the padding token, ""."""

    tokens: list[str]
    sequences: Sequences
    truncated_count: int

    @classmethod
    def from_token_lists(cls, token_lists: Iterable[list[str]], max_length: int) -> Self:
        token_ids: defaultdict[str, int] = defaultdict(count(1).__next__, {"": PADDING_ID})
        id_lists, truncated_count = [], 0
        for tokens in token_lists:
            id_lists.append([token_ids[token] for token in tokens[:max_length]])
            truncated_count += len(tokens) > max_length
        return cls(list(token_ids), Sequences.from_lists(id_lists), truncated_count)

    def count_documents(self, row_indices: Int64Array) -> Int64Array:
        """Return the document frequency of each token in these rows."""
        matrix = self.sequences.create_presence_matrix()[row_indices]
        return np.bincount(matrix.indices, minlength=len(self.tokens))


class EmbeddingVocabulary:
    """The embedding has one row for each of `words`, followed by one for each of `buckets`."""

    def __init__(self, words: Sequence[str], buckets: Int32Array, max_ngram_length: int) -> None:
        self.words, self.buckets, self.max_ngram_length = words, buckets, max_ngram_length
        self._word_index = TokenIndex(words)

    def __len__(self) -> int:
        return len(self.words) + len(self.buckets)

    def create_composition_matrix(self, tokens: Sequence[str]) -> csr_array:
        """Return the sparse matrix whose product with the embedding gives the tokens' vectors."""
        word_rows = self._word_index.find_rows(tokens)
        token_indices = np.flatnonzero(word_rows >= 0)
        word_matrix = csr_array(
            (np.ones(len(token_indices)), (token_indices, word_rows[token_indices])),
            (len(tokens), len(self.words)),
        )
        buckets, ngram_counts = _hash_ngrams(tokens, self.max_ngram_length)
        bucket_rows = self.buckets.searchsorted(buckets)
        has_row = np.append(self.buckets, -1)[bucket_rows] == buckets
        token_indices = np.arange(len(tokens)).repeat(ngram_counts)[has_row]
        ngram_matrix = csr_array(
            (ngram_counts[token_indices] ** -0.5, (token_indices, bucket_rows[has_row])),
            (len(tokens), len(self.buckets)),
        )
        return hstack([word_matrix, ngram_matrix], "csr", np.float32)


def select_vocabulary(
    tokens: Sequence[str], document_counts: Int64Array, min_df: int, max_ngram_length: int
) -> tuple[list[str], Int32Array]:
    """Return the most frequent tokens, and the sorted buckets of the most frequent n-grams."""
    word_indices = _select_most_frequent(document_counts, min_df, _MAX_WORD_COUNT)
    buckets, ngram_counts = _hash_ngrams(tokens, max_ngram_length)
    unique_buckets, inverse = np.unique(buckets, return_inverse=True)
    bucket_counts = np.bincount(inverse, document_counts.repeat(ngram_counts))
    bucket_indices = np.sort(_select_most_frequent(bucket_counts, min_df, _MAX_NGRAM_COUNT))
    return [tokens[index] for index in word_indices.tolist()], unique_buckets[bucket_indices]


def _hash_ngrams(tokens: Sequence[str], max_ngram_length: int) -> tuple[Int32Array, Int64Array]:
    """Return the concatenated buckets of the tokens' n-grams, and each token's n-gram count."""
    ngram_counts = np.zeros(len(tokens), np.int64)
    if not max_ngram_length:
        return np.zeros(0, np.int32), ngram_counts
    nonempty_indices = np.flatnonzero(list(map(bool, tokens)))
    prefixes = [token[:_MAX_HASHED_CHARACTERS] for token in tokens if token]
    hasher = NgramHasher(1, max_ngram_length, MAX_BUCKET_COUNT)
    buckets, ngram_counts[nonempty_indices] = hasher.hash_words(prefixes)
    return buckets, ngram_counts


def _select_most_frequent(counts: Array, min_count: int, max_size: int) -> Int64Array:
    order = np.argsort(-counts, kind="stable")[:max_size]
    return order[counts[order] >= min_count]
