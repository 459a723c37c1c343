"""Exact numbering of the n-grams of a symbol sequence, without creating strings.

The n-grams form a trie, whose first nodes are the symbols. Each later node is a shorter n-gram plus
one symbol, and `keys[node - symbol_count]` holds the two as `prefix << 32 | symbol`. `slots` is an
open-addressing hash table of indices into `keys`, with -1 in empty slots.
"""

import numpy as np

from natmal.kernels.jit import inline, kernel
from natmal.kernels.simd import prefetch
from natmal.kernels.token_table import U64, hash_pair
from natmal.utils.arrays import Array, Int32Array, Int64Array

END_OF_TEXT = -1
NO_NODE = -2  # a symbol or n-gram that is unknown or excluded

_PREFETCH_DISTANCE = 16


@kernel
def extend_ngrams(
    nodes: Int32Array,
    column: int,
    slots: Int32Array,
    keys: Array,
    symbol_count: int,
    key_count: int,
    insert: bool,
) -> int:
    """Fill `nodes[:, column]` with the n-grams of the previous column, each one symbol longer.

    Column 0 holds the symbols, and the column to fill starts as NO_NODE. If `insert` is true, new
    n-grams are added to the trie. Return the new key count.
    """
    mask, position_count = U64(len(slots) - 1), len(nodes) - column
    for step in range(-2 * _PREFETCH_DISTANCE, position_count):
        # A three-stage pipeline: prefetch one position's slot and another's key, resolve a third.
        hashed_index = U64(step + 2 * _PREFETCH_DISTANCE)
        prefetched_index, index = U64(step + _PREFETCH_DISTANCE), U64(step)
        if step + 2 * _PREFETCH_DISTANCE < position_count:
            slot = hash_pair(_compute_key(nodes, hashed_index, column), U64(0)) & mask
            nodes[hashed_index, U64(column)] = slot
            prefetch(slots, slot)
        if 0 <= step + _PREFETCH_DISTANCE < position_count:
            prefetch(keys, slots[U64(nodes[prefetched_index, U64(column)])])
        if step < 0:
            continue
        slot, nodes[index, U64(column)] = U64(nodes[index, U64(column)]), NO_NODE
        if nodes[index, U64(column - 1)] < 0 or nodes[index + U64(column), 0] < 0:
            continue
        key = _compute_key(nodes, index, column)
        while slots[slot] >= 0 and keys[U64(slots[slot])] != key:
            slot = (slot + U64(1)) & mask
        if slots[slot] < 0:
            if not insert:
                continue
            slots[slot], keys[U64(key_count)] = key_count, key
            key_count += 1
        nodes[index, U64(column)] = symbol_count + slots[slot]
    return key_count


@inline
def _compute_key(nodes: Int32Array, index: np.uint64, column: int) -> np.uint64:
    return U64(nodes[index, U64(column - 1)]) << U64(32) | U64(nodes[index + U64(column), 0])


@kernel
def rehash_keys(keys: Array, slots: Int32Array) -> None:
    """Insert the index of each key into the empty hash table `slots`."""
    mask = U64(len(slots) - 1)
    for index in range(len(keys)):
        if index + _PREFETCH_DISTANCE < len(keys):
            prefetch(slots, hash_pair(keys[index + _PREFETCH_DISTANCE], U64(0)) & mask)
        slot = hash_pair(keys[index], U64(0)) & mask
        while slots[slot] >= 0:
            slot = (slot + U64(1)) & mask
        slots[slot] = index


@kernel
def assign_sorted_columns(
    prefixes: Int32Array,
    key_order: Int64Array,
    keep_mask: Array,
    subtree_sizes: Int32Array,
    columns: Int32Array,
    next_columns: Int32Array,
) -> None:
    """Assign columns to the kept nodes in lexicographic order. `key_order` sorts the keys.

    `subtree_sizes` starts as `keep_mask`, and ends as the number of kept nodes in each subtree.
    `next_columns` is a work array.
    """
    symbol_count = len(subtree_sizes) - len(prefixes)
    for index in range(len(prefixes) - 1, -1, -1):  # a node comes after its prefix
        subtree_sizes[prefixes[index]] += subtree_sizes[symbol_count + index]
    column = 0
    for node in range(symbol_count):
        columns[node], next_columns[node] = column, column + keep_mask[node]
        column += subtree_sizes[node]
    for index in key_order:
        node, column = symbol_count + index, next_columns[prefixes[index]]
        columns[node], next_columns[node] = column, column + keep_mask[node]
        next_columns[prefixes[index]] += subtree_sizes[node]


@kernel
def count_occurrences(indices: Int32Array, totals: Int32Array) -> None:
    """Add `np.bincount(indices)` to `totals`, without its 64-bit copy of the input."""
    for index in indices:
        totals[U64(index)] += 1


@kernel
def renumber_columns(
    data: Int32Array, indices: Int32Array, indptr: Int64Array, columns: Int32Array
) -> None:
    """Map the columns of a CSR matrix in place, dropping entries whose new column is negative."""
    start = kept_count = U64(0)
    for row in range(1, len(indptr)):
        for entry in range(start, U64(indptr[row])):
            indices[kept_count] = column = columns[U64(indices[entry])]
            data[kept_count] = data[entry]
            kept_count += U64(column >= 0)
        start, indptr[row] = U64(indptr[row]), kept_count
