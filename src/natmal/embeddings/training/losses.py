"""word2vec's losses: how a hidden vector and the output rows give each word a probability."""

import math
from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from natmal.embeddings.training.config import TrainingConfig
from natmal.kernels.sampling import fill_alias_table
from natmal.kernels.sgd_step import TILE_SIZE
from natmal.kernels.targets import HuffmanTree, build_huffman_tree
from natmal.utils.arrays import Float32Array, Float64Array, Int32Array

# A Huffman tree of integer weights with this sum has fewer than 60 levels.
_TREE_WEIGHT_SUM = 1 << 40


class Loss(ABC):
    """A training objective. `frequencies` are relative, in the subsampled corpus."""

    initial_loss: float  # The mean loss of an untrained model.
    output_update_rates: Float64Array  # Of each output row, per token of the subsampled corpus.

    @abstractmethod
    def compute_logits(self, scores: Float32Array) -> Float64Array:
        """Convert the output rows' `scores` to each word's log probability, up to a constant."""


class NegativeSampling(Loss):
    """Distinguishes the target from negative samples, drawn by `counts` to an `exponent`."""

    def __init__(
        self, frequencies: Float64Array, counts: Float64Array, negative_count: int, exponent: float
    ) -> None:
        noise = (counts / counts.max()) ** exponent
        self.noise_distribution = noise / noise.sum()
        self.negative_count = negative_count
        self.alias_table = np.empty((len(noise), 2), np.uint32)
        fill_alias_table(
            self.noise_distribution * len(noise), np.argsort(noise, kind="stable"), self.alias_table
        )
        self.initial_loss = (1 + negative_count) * math.log(2)
        self.output_update_rates = frequencies + self.noise_distribution

    def compute_logits(self, scores: Float32Array) -> Float64Array:
        # A word is never its own negative sample, so its score converges to
        # log(p / (1 - p) / its expected number of negative samples).
        return _compute_log_sigmoid(scores + self._log_negative_counts).astype(np.float64)

    @cached_property
    def _log_negative_counts(self) -> Float32Array:
        log_counts: Float32Array = np.log(self.negative_count * self.noise_distribution).astype(
            np.float32
        )
        return log_counts


class HierarchicalSoftmax(Loss):
    """Hierarchical softmax: predicts the branch at each node of a word's Huffman path."""

    def __init__(self, frequencies: Float64Array) -> None:
        word_count = len(frequencies)
        order = np.argsort(frequencies, kind="stable")
        node_weights, parents, branch_bits = np.zeros((3, 2 * word_count - 1), np.int64)
        node_weights[:word_count] = np.ceil(frequencies[order] * _TREE_WEIGHT_SUM)
        build_huffman_tree(node_weights, parents, branch_bits)

        # Paths are listed from the leaf up. Nodes are numbered from the root, by descending weight.
        root, nodes = len(node_weights) - 1, np.argsort(order)
        codes, depths = np.zeros((2, word_count), np.int64)
        levels: list[Float64Array] = []
        while (is_below_root := nodes != root).any() or len(levels) % TILE_SIZE:
            codes |= branch_bits[nodes] << len(levels)
            depths += is_below_root
            nodes = np.where(is_below_root, parents[nodes], root)
            levels.append((root - nodes).astype(np.int32))
        self.tree = HuffmanTree(np.stack(levels, axis=1), codes, depths)
        self.initial_loss = float(frequencies @ depths) * math.log(2)
        self.output_update_rates = node_weights[: word_count - 1 : -1] / _TREE_WEIGHT_SUM

    def compute_logits(self, scores: Float32Array) -> Float64Array:
        branch_logs = np.append(_compute_log_sigmoid(np.column_stack([scores, -scores])), 0.0)
        logits: Float64Array = branch_logs.take(self._branch_indices).sum(axis=1)
        return logits

    @cached_property
    def _branch_indices(self) -> Int32Array:
        """Each word's branches, as twice the node plus the branch bit, padded with -1."""
        paths, codes, depths = self.tree
        levels = np.arange(paths.shape[1])
        branches = 2 * paths + (codes[:, None] >> levels & 1)
        return np.where(levels < depths[:, None], branches, -1).astype(np.int32)


class Softmax(Loss):
    """The exact softmax over the whole vocabulary."""

    def __init__(self, frequencies: Float64Array) -> None:
        self.initial_loss = math.log(len(frequencies))
        self.output_update_rates = frequencies

    def compute_logits(self, scores: Float32Array) -> Float64Array:
        return scores.astype(np.float64)


def create_loss(config: TrainingConfig, frequencies: Float64Array, counts: Float64Array) -> Loss:
    """Create the loss that `config` names. `counts` are those before subsampling."""
    if config.loss == "negative":
        return NegativeSampling(frequencies, counts, config.negative, config.ns_exponent)
    return (
        HierarchicalSoftmax(frequencies) if config.loss == "hierarchical" else Softmax(frequencies)
    )


def _compute_log_sigmoid(scores: Float32Array) -> Float32Array:
    """Equivalent to `-np.logaddexp(0, -scores)`, which takes ten times as long."""
    result: Float32Array = np.minimum(scores, 0) - np.log(1 + np.exp(-np.abs(scores)))
    return result
