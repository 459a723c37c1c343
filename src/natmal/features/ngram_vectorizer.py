"""Counting of the n-grams of texts into a sparse matrix."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from natmal.errors import InputError
from natmal.features.symbol_tables import SymbolBlocks, SymbolTable
from natmal.features.term_counts import CsrMatrix
from natmal.kernels import ngram_trie
from natmal.kernels.ngram_trie import END_OF_TEXT, NO_NODE
from natmal.kernels.term_counts import TermAccumulator, count_rows, create_accumulator
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import Tokenizer
from natmal.utils.arrays import Array, Int32Array

_MAX_NODE_COUNT = 1 << 28
_MAX_GROWTH_FACTOR = 64


@dataclass(frozen=True)
class NGramLimits:
    """Selects the n-grams that get a column, by length and by document frequency."""

    min_length: int
    max_length: int
    min_df: float = 1
    max_df: float = np.inf
    sort_columns: bool = False  # lexicographically, instead of by node


class NGramVectorizer:
    """Maps the n-grams of texts to the columns of a matrix.

    Parameters
    ----------
    symbol_table : WordTable or CharacterTable
        The symbols, which are the first nodes of the trie.
    max_length : int
        The maximum number of symbols in an n-gram.
    keys : ndarray of uint64
        The other nodes, as kernels/ngram_trie.py defines them.
    columns : ndarray of int32 or None, default=None
        The column of each node, or NO_NODE. If None, node n has column n.
    """

    def __init__(
        self,
        symbol_table: SymbolTable,
        max_length: int,
        keys: Array,
        columns: Int32Array | None = None,
    ) -> None:
        self.symbol_table, self.max_length = symbol_table, max_length
        self.keys, self.columns = keys, columns
        self.column_count = (
            len(symbol_table) + len(keys) if columns is None else int((columns >= 0).sum())
        )
        # Accumulators are reused, because allocating one costs more than counting a short text.
        self._accumulator_pool: list[TermAccumulator] = []

    @classmethod
    def fit_transform(
        cls,
        table_type: type[SymbolTable],
        limits: NGramLimits,
        texts: TextBatch,
        tokenizer: Tokenizer,
        thread_count: int,
    ) -> tuple[NGramVectorizer, CsrMatrix]:
        """Return a vectorizer for the n-grams of `texts`, and their counts."""
        table, blocks = table_type.fit_encode(texts, tokenizer, thread_count, limits.sort_columns)
        builder = _CsrBuilder(texts, create_accumulator(len(table)))
        keys = _count_all_ngrams(blocks, len(table), limits.max_length, builder)
        keep_mask = _select_nodes(keys, len(table), limits, builder)
        vectorizer = cls(table, limits.max_length, keys)
        if (limits.sort_columns and len(keys)) or not keep_mask.all():
            columns, is_required = _assign_sorted_columns(keys, keep_mask)
            if not limits.sort_columns:
                columns[keep_mask] = np.arange(np.count_nonzero(keep_mask))
            builder.renumber_columns(columns)
            vectorizer = vectorizer._prune_nodes(is_required, columns)
        return vectorizer, builder.build_matrix(vectorizer.column_count)

    def transform(self, texts: TextBatch, tokenizer: Tokenizer, thread_count: int) -> CsrMatrix:
        """Return the counts of the known n-grams, with a row for each text."""
        try:
            accumulator = self._accumulator_pool.pop()
        except IndexError:
            accumulator = create_accumulator(self.column_count)
        builder = _CsrBuilder(texts, accumulator)
        for block in self.symbol_table.encode_texts(texts, tokenizer, thread_count):
            nodes = self._trie.find_nodes(block, self.max_length, insert=False)
            columns = nodes if self.columns is None else self._node_to_column.take(nodes)
            builder.add_rows(columns, self.column_count)
        self._accumulator_pool.append(accumulator)
        return builder.build_matrix(self.column_count)

    def get_feature_names(self, columns: Array) -> Array:
        """Return the n-gram of each of `columns`, as an object array of strings."""
        symbol_names, symbol_count = self._symbol_names, len(self.symbol_table)
        nodes = (columns if self.columns is None else self._column_to_node[columns]).astype(
            np.int64
        )
        suffixes = np.full(len(nodes), "", object)
        while len(indices := np.flatnonzero(nodes >= symbol_count)):
            nodes[indices], symbols = split_keys(self.keys[nodes[indices] - symbol_count])
            suffixes[indices] = (
                self.symbol_table.separator + symbol_names[symbols] + suffixes[indices]
            )
        names: Array = symbol_names[nodes] + suffixes
        return names

    def __reduce__(self) -> tuple[Any, ...]:
        return NGramVectorizer, (self.symbol_table, self.max_length, self.keys, self.columns)

    def _prune_nodes(self, is_required: Array, columns: Int32Array) -> NGramVectorizer:
        """Remove the nodes that no column requires, so that a model retains no pruned text."""
        table, keys = self.symbol_table, self.keys
        if not is_required.all():
            prefixes, symbols = split_keys(keys[is_required[len(table) :]])
            is_required[symbols] = True
            new_nodes = np.cumsum(is_required, dtype=np.uint64) - 1
            keys, columns = new_nodes[prefixes] << 32 | new_nodes[symbols], columns[is_required]
            table = table.select_symbols(np.flatnonzero(is_required[: len(table)]))
        is_identity = np.array_equal(columns, np.arange(len(columns), dtype=np.int32))
        return NGramVectorizer(table, self.max_length, keys, None if is_identity else columns)

    @cached_property
    def _trie(self) -> _Trie:
        return _Trie(len(self.symbol_table), self.keys)

    @cached_property
    def _node_to_column(self) -> Int32Array:
        assert self.columns is not None
        # As negative indices, the two sentinels map to themselves.
        return np.append(self.columns, np.array([NO_NODE, END_OF_TEXT], np.int32))

    @cached_property
    def _column_to_node(self) -> Array:
        nodes = np.flatnonzero(self._node_to_column >= 0)
        column_to_node = np.zeros(self.column_count, np.int32)
        column_to_node[self._node_to_column[nodes]] = nodes
        return column_to_node

    @cached_property
    def _symbol_names(self) -> Array:
        return np.array(self.symbol_table.get_names(), object)


def split_keys(keys: Array) -> tuple[Int32Array, Int32Array]:
    """Return the prefix node and the last symbol of each key."""
    return (keys >> 32).astype(np.int32), keys.astype(np.int32)


class _Trie:
    def __init__(self, symbol_count: int, keys: Array) -> None:
        self.symbol_count, self.key_count = symbol_count, len(keys)
        self.keys = np.require(keys, requirements="W")  # the kernel accepts no read-only array
        self._rehash_keys(2 * len(keys))

    def find_nodes(self, block: Int32Array, max_length: int, insert: bool) -> Int32Array:
        """Return the node of each n-gram, ordered by position and then by length."""
        if max_length == 1:
            return block
        nodes = np.full((len(block), max_length), NO_NODE, np.int32)
        nodes[:, 0] = block
        for column in range(1, max_length):
            if insert:
                self._ensure_capacity(len(block))
            table = self._slots, self.keys, self.symbol_count, self.key_count
            self.key_count = ngram_trie.extend_ngrams(nodes, column, *table, insert)
        return nodes.ravel()

    def _ensure_capacity(self, ngram_count: int) -> None:
        """Grow the trie for the worst case, in which every n-gram is new."""
        if self.symbol_count + self.key_count + ngram_count > _MAX_NODE_COUNT:
            raise InputError(f"The texts exceed the limit of {_MAX_NODE_COUNT:,} distinct n-grams.")
        if len(self.keys) < self.key_count + ngram_count:
            self.keys.resize(self.key_count + 2 * ngram_count, refcheck=False)
        if len(self._slots) <= 2 * self.key_count + ngram_count:
            self._rehash_keys(3 * self.key_count + ngram_count)

    def _rehash_keys(self, min_slot_count: int) -> None:
        self._slots = np.full(1 << min_slot_count.bit_length(), -1, np.int32)
        if self.key_count:
            ngram_trie.rehash_keys(self.keys[: self.key_count], self._slots)


class _CsrBuilder:
    """Builds a CSR matrix by resizing in place, so that it is never in memory twice."""

    def __init__(self, texts: TextBatch, accumulator: TermAccumulator) -> None:
        self._data, self._indices = np.zeros(0, np.int32), np.zeros(0, np.int32)
        self._indptr, self._row_count = np.zeros(len(texts) + 1, np.int64), 0
        self._text_lengths, self._accumulator = texts.lengths, accumulator

    def add_rows(self, columns: Int32Array, column_count: int) -> None:
        if (capacity := len(self._accumulator.counts)) < column_count:
            self._accumulator = create_accumulator(max(column_count, 2 * capacity))
        indptr, lengths = self._indptr[self._row_count :], self._text_lengths
        if len(self._data) < (entry_count := int(indptr[0])) + len(columns):
            # Extrapolate to all texts, because many small resizes fragment the heap.
            growth_factor = lengths.sum() / lengths[: self._row_count].sum() if entry_count else 1
            estimated_count = int(entry_count * min(growth_factor, _MAX_GROWTH_FACTOR))
            self._resize_arrays(estimated_count + len(columns))
        count_rows(columns, self._accumulator, self._data, self._indices, indptr)
        self._row_count += int(np.count_nonzero(columns == END_OF_TEXT))

    def count_documents(self, column_count: int) -> Int32Array:
        return count_document_frequencies(self._indices[: self._indptr[-1]], column_count)

    def renumber_columns(self, columns: Int32Array) -> None:
        ngram_trie.renumber_columns(self._data, self._indices, self._indptr, columns)

    def build_matrix(self, column_count: int) -> CsrMatrix:
        self._resize_arrays(self._indptr[-1])
        indptr = self._indptr.astype(np.int32 if len(self._data) < 1 << 31 else np.int64)
        return CsrMatrix(self._data, self._indices, indptr, column_count)

    def _resize_arrays(self, entry_count: int) -> None:
        self._data.resize(entry_count, refcheck=False)
        self._indices.resize(entry_count, refcheck=False)


def count_document_frequencies(indices: Int32Array, column_count: int) -> Int32Array:
    """Return the number of entries in each column of a CSR matrix, given its `indices`."""
    frequencies = np.zeros(column_count, np.int32)
    ngram_trie.count_occurrences(indices, frequencies)
    return frequencies


def _count_all_ngrams(
    blocks: SymbolBlocks, symbol_count: int, max_length: int, builder: _CsrBuilder
) -> Array:
    """Count every n-gram into `builder`, with its node as its column, and return the keys."""
    trie = _Trie(symbol_count, np.zeros(0, np.uint64))
    for block in blocks:
        nodes = trie.find_nodes(block, max_length, insert=True)
        builder.add_rows(nodes, symbol_count + trie.key_count)
    trie.keys.resize(trie.key_count, refcheck=False)
    return trie.keys


def _select_nodes(
    keys: Array, symbol_count: int, limits: NGramLimits, builder: _CsrBuilder
) -> Array:
    keep_mask = np.ones(symbol_count + len(keys), bool)
    for _ in range(limits.min_length - 1):  # an n-gram is one symbol longer than its prefix
        keep_mask = np.concatenate([np.zeros(symbol_count, bool), keep_mask[split_keys(keys)[0]]])
    if limits.min_df > 1 or limits.max_df < np.inf:
        frequencies = builder.count_documents(len(keep_mask))
        keep_mask &= (frequencies >= limits.min_df) & (frequencies <= limits.max_df)
    return keep_mask


def _assign_sorted_columns(keys: Array, keep_mask: Array) -> tuple[Int32Array, Array]:
    """Return the column of each node, and whether the node or a descendant has a column."""
    subtree_sizes, columns = keep_mask.astype(np.int32), np.empty(len(keep_mask), np.int32)
    key_order, prefixes = np.argsort(keys), split_keys(keys)[0]
    ngram_trie.assign_sorted_columns(
        prefixes, key_order, keep_mask, subtree_sizes, columns, np.empty_like(columns)
    )
    columns[~keep_mask] = NO_NODE
    return columns, subtree_sizes > 0
