"""The target rows that negative sampling and hierarchical softmax train a context against."""

from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.row_cache import RowLayout, locate_row
from natmal.kernels.sampling import generate_random_bits, sample_alias_table
from natmal.kernels.sgd_step import TILE_SIZE, Targets
from natmal.utils.arrays import Int32Array, Int64Array, UInt32Array

# Each negative sample is reused at this interval of tokens. The negatives of a context remain
# independent of each other, but their rows are read from the CPU cache instead of from memory.
NEGATIVE_STRIDE = 11


class NegativeSampler(NamedTuple):
    """Negative sampling: the center word is the positive target, and random words are negative."""

    alias_table: UInt32Array
    negative_count: int
    # The row offsets of one sample per token of a chunk, and of the further
    # (negative_count + TILE_SIZE) * NEGATIVE_STRIDE samples that its last tokens use.
    samples: Int64Array


class HuffmanTree(NamedTuple):
    """Hierarchical softmax: each node on a word's path is a target, signed by the branch taken."""

    paths: Int32Array  # The nodes of each word, padded to a multiple of the tile size.
    codes: Int64Array  # Bit k is set if the path takes the second child of its k-th node.
    depths: Int64Array


@inline
def sample_negatives(sampler: NegativeSampler, token_count: int, seed: int) -> int:
    """Fill `sampler.samples` with word ids for a chunk, and return their number.

    The caller converts the ids to row offsets.
    """
    # The seeds of chunks are close together, so hash them to keep the sequences from overlapping.
    seed = int(np.int64(generate_random_bits(seed)))
    samples = sampler.samples[
        : token_count + (sampler.negative_count + TILE_SIZE) * NEGATIVE_STRIDE
    ]
    for index in range(len(samples)):
        samples[index] = sample_alias_table(sampler.alias_table, generate_random_bits(seed + index))
    return len(samples)


@inline
def get_sampled_targets(
    sampler: NegativeSampler, center_offset: int, position: int, start: int
) -> Targets:
    """Return the tile at index `start` of the sequence of the center word and its negatives."""
    samples, index = sampler.samples, position + start * NEGATIVE_STRIDE
    tile = (
        center_offset if start == 0 else get_item(samples, index),
        get_item(samples, index + NEGATIVE_STRIDE),
        get_item(samples, index + 2 * NEGATIVE_STRIDE),
        get_item(samples, index + 3 * NEGATIVE_STRIDE),
        get_item(samples, index + 4 * NEGATIVE_STRIDE),
        get_item(samples, index + 5 * NEGATIVE_STRIDE),
    )
    negative_mask = 0  # A sample that equals the center word is ignored.
    for k in range(TILE_SIZE):
        negative_mask |= (tile[k] != center_offset) << k
    valid_mask = _create_prefix_mask(sampler.negative_count + 1 - start)
    return tile, int(start == 0), negative_mask & valid_mask


@inline
def get_path_targets(tree: HuffmanTree, outputs: RowLayout, word: int, start: int) -> Targets:
    """Return the tile at index `start` of the path of `word`."""
    path = tree.paths[word, start:]
    tile = (
        locate_row(outputs, path[0]),
        locate_row(outputs, path[1]),
        locate_row(outputs, path[2]),
        locate_row(outputs, path[3]),
        locate_row(outputs, path[4]),
        locate_row(outputs, path[5]),
    )
    code, valid_mask = tree.codes[word] >> start, _create_prefix_mask(tree.depths[word] - start)
    return tile, ~code & valid_mask, code & valid_mask


@inline
def _create_prefix_mask(bit_count: int) -> int:
    return (1 << min(max(bit_count, 0), TILE_SIZE)) - 1


@kernel
def build_huffman_tree(
    node_weights: Int64Array, parents: Int64Array, branch_bits: Int64Array
) -> None:
    """Fill in the parent of each node, and whether the node is its first (0) or second (1) child.

    `node_weights` starts with the leaves in ascending order, and receives the internal nodes after
    them. These are created in ascending order too, so the minimum heads one of two queues.
    """
    leaf_count = (len(node_weights) + 1) // 2
    leaf, node = 0, leaf_count
    for parent in range(leaf_count, len(node_weights)):
        node_weights[parent] = 0
        for branch_bit in range(2):
            is_leaf = leaf < leaf_count and (
                node == parent or node_weights[leaf] <= node_weights[node]
            )
            child = leaf if is_leaf else node
            leaf, node = leaf + is_leaf, node + (not is_leaf)
            node_weights[parent] += node_weights[child]
            parents[child], branch_bits[child] = parent, branch_bit
