import numpy as np
import pytest
from numba import njit

from natmal.embeddings.training.backends.cpu import SimdTrainer
from natmal.embeddings.training.backends.softmax import SoftmaxTrainer
from natmal.embeddings.training.losses import HierarchicalSoftmax, NegativeSampling, Softmax
from natmal.embeddings.training.trainer import CHUNK_TOKEN_COUNT, Job
from natmal.kernels.context_windows import create_chunked_corpus
from natmal.kernels.row_cache import RowLayout
from natmal.kernels.subword_buffer import (
    MAX_UNDAMPED_SLOT_COUNT,
    RingBuffer,
    SubwordComposition,
    advance_ring_buffer,
)


def create_composition(mixing_matrix):
    words, rows = mixing_matrix.nonzero()
    starts = words.searchsorted(np.arange(len(mixing_matrix) + 1))
    return SubwordComposition(
        starts, rows.astype(np.int32), mixing_matrix[words, rows].astype(np.float32)
    )


@njit
def run_advance_ring_buffer(weights, inputs, ring, words, position):
    advance_ring_buffer(weights, inputs, ring, words, len(words), position)


@pytest.mark.parametrize("slot_count", [4, 50])
def test_advance_ring_buffer_loads_mean_and_flushes_damped_update(slot_count):
    rng, width, row_count = np.random.default_rng(0), 32, 9
    shape = 6, row_count
    mixing_matrix = rng.random(shape) * (rng.random(shape) < 0.4) + np.eye(*shape)
    mixing_matrix /= mixing_matrix.sum(axis=1, keepdims=True)
    words = rng.integers(6, size=30, dtype=np.int32)
    weights = rng.normal(size=(row_count + 2 * slot_count, width)).astype(np.float32)
    inputs = RowLayout(0, 0, 0, width, np.zeros(1, np.int64))
    composition = create_composition(mixing_matrix)
    ring = RingBuffer(composition, row_count * width, slot_count, np.zeros(row_count, np.int32))

    expected, deltas = weights[:row_count].astype(float), rng.normal(size=(len(words), width)) / 10
    for position in range(len(words) + slot_count):
        run_advance_ring_buffer(weights.ravel(), inputs, ring, words, position)
        if (flushed_position := position - slot_count) >= 0:
            reference_counts = (mixing_matrix[words[flushed_position:position]] > 0).sum(axis=0)
            damping = MAX_UNDAMPED_SLOT_COUNT / np.maximum(
                reference_counts, MAX_UNDAMPED_SLOT_COUNT
            )
            row_mask = mixing_matrix[words[flushed_position]] > 0
            expected += np.outer(row_mask * damping, deltas[flushed_position])
        if position < len(words):
            slot = weights[row_count + position % slot_count * 2]
            np.testing.assert_allclose(slot, mixing_matrix[words[position]] @ expected, atol=1e-5)
            slot += deltas[position]
    np.testing.assert_allclose(weights[:row_count], expected, atol=1e-5)
    assert not ring.reference_counts.any()


def compute_score_errors(loss, scores, word):
    """Return the negative gradient of the loss for `word` with respect to the output scores."""
    labels, weights = np.zeros((2, len(scores)))
    if isinstance(loss, Softmax):
        labels[word] = 1
        return labels - np.exp(scores) / np.exp(scores).sum()
    if isinstance(loss, HierarchicalSoftmax):
        paths, codes, depths = loss.tree
        path = paths[word, : depths[word]]
        labels[path], weights[path] = 1 - (codes[word] >> np.arange(len(path)) & 1), 1
    else:
        labels[word], weights[word], weights[-1] = 1, 1, loss.negative_count
    return weights * (labels - 1 / (1 + np.exp(-scores)))


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize("loss_name", ["negative", "hierarchical", "softmax"])
def test_subword_training_follows_gradient_at_small_learning_rate(loss_name, cbow):
    rng, word_count, dim, window, learning_rate = np.random.default_rng(1), 24, 20, 2, 2e-4
    # No row belongs to more than two words and no word is repeated, so no update is damped.
    identity = np.eye(word_count)
    mixing_matrix = np.hstack([identity / 6, identity / 3 + np.eye(word_count, k=1) / 2])
    mixing_matrix /= mixing_matrix.sum(axis=1, keepdims=True)
    composition = create_composition(mixing_matrix)
    lines = np.split(rng.permutation(word_count - 1), [2, 15])
    ids = np.concatenate([[*line, -1] for line in lines]).astype(np.int32)
    corpus = create_chunked_corpus(
        ids, word_count - 1, np.ones(word_count), CHUNK_TOKEN_COUNT, window, True
    )
    frequencies = np.full(word_count, 1 / word_count)
    parameters = {"dim": dim, "cbow": cbow, "thread_count": 1}
    if loss_name == "softmax":
        loss = Softmax(frequencies)
        trainer = SoftmaxTrainer(corpus, frequencies, composition, **parameters, epoch_count=1)
    else:
        loss = HierarchicalSoftmax(frequencies)
        if loss_name == "negative":
            loss = NegativeSampling(frequencies, frequencies, 7, 0.75)
            # Every negative sample is the word that never occurs.
            loss.alias_table[:] = 0, word_count - 1
        trainer = SimdTrainer(corpus, frequencies, loss, composition, **parameters)
    for matrix in (trainer.inputs, trainer.outputs):
        matrix[:] = rng.normal(size=matrix.shape) / 4
    inputs, outputs = trainer.inputs.astype(float), trainer.outputs.astype(float)

    input_deltas, output_deltas = np.zeros_like(inputs), np.zeros_like(outputs)
    for line in lines:
        for position, center in enumerate(line):
            context = np.delete(line[: position + window + 1], position)[
                max(position - window, 0) :
            ]
            for input_words in [context] if cbow else context[:, None]:
                hidden = mixing_matrix[input_words].mean(axis=0) @ inputs
                errors = compute_score_errors(loss, outputs @ hidden, center)
                output_deltas += np.outer(errors, hidden)
                # As in fastText, each row of a mean receives the full update of the mean.
                input_deltas += np.outer(
                    (mixing_matrix[input_words] > 0).sum(axis=0), errors @ outputs
                )

    trainer.workers[0](Job(np.array([0]), 5, (learning_rate, learning_rate)))
    for actual, expected in [
        (trainer.inputs - inputs, input_deltas),
        (trainer.outputs - outputs, output_deltas),
    ]:
        error_norms = np.linalg.norm(actual / learning_rate - expected, axis=1)
        assert (error_norms <= 0.05 * np.linalg.norm(expected, axis=1)).all()
