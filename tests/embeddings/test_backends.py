"""Compares one job with the gradient of its loss, for each method, loss and register width."""

import numpy as np
import pytest

from natmal.embeddings.training.backends import cpu
from natmal.embeddings.training.backends.cpu import SimdTrainer
from natmal.embeddings.training.backends.softmax import SoftmaxTrainer
from natmal.embeddings.training.losses import HierarchicalSoftmax, NegativeSampling
from natmal.embeddings.training.trainer import Job
from natmal.kernels.context_windows import END_OF_LINE, create_chunked_corpus
from natmal.kernels.simd import create_lanes

WORD_COUNT, DIM, LEARNING_RATE = 120, 3, 1e-4
# Geometric frequencies give paths of several tiles. The last word is only a negative sample.
FREQUENCIES = (
    0.8 ** np.minimum(np.arange(WORD_COUNT), 40)
    / (0.8 ** np.minimum(np.arange(WORD_COUNT), 40)).sum()
)
LINES = [[0, 1, 2, 110, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 60], [3], [], [14, 15], [16, 99]]
WINDOW = 6  # up to 12 inputs, so more than one step


def create_corpus(lines, chunk_size=4096):
    ids = np.array([word for line in lines for word in [*line, END_OF_LINE]], np.int32)
    return create_chunked_corpus(
        ids, int((ids >= 0).sum()), np.ones(WORD_COUNT), chunk_size, WINDOW, True
    )


def create_single_negative_loss(negative_count):
    return NegativeSampling(FREQUENCIES, np.eye(WORD_COUNT)[-1], negative_count, 1)


def check_job(trainer, cbow, compute_word_loss, finite_differences):
    """At a tiny rate, a job moves the weights down the gradient of the whole text's loss."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(0, 0.4, trainer.inputs.shape).astype(np.float32).astype(float)
    outputs = rng.normal(0, 0.4, trainer.outputs.shape).astype(np.float32).astype(float)
    trainer.inputs[:], trainer.outputs[:] = inputs, outputs
    windows = [
        (
            word,
            line[max(position - WINDOW, 0) : position] + line[position + 1 : position + 1 + WINDOW],
        )
        for line in LINES
        for position, word in enumerate(line)
        if len(line) > 1
    ]

    def compute_loss(scale_by_context=False):
        if not cbow:
            return sum(
                compute_word_loss(w, outputs @ inputs[c]) for w, context in windows for c in context
            )
        # Each context word gets the mean's full update: its gradient times the context size.
        return sum(
            compute_word_loss(word, outputs @ inputs[context].mean(0))
            * (len(context) if scale_by_context else 1)
            for word, context in windows
        )

    loss_sum, prediction_count = trainer.workers[-1](
        Job(np.array([0]), 1, (LEARNING_RATE, LEARNING_RATE))
    )

    assert prediction_count == sum(1 if cbow else len(context) for _, context in windows)
    assert loss_sum == pytest.approx(compute_loss(), rel=0.02)
    for trained, initial, gradient in [
        (
            trainer.inputs,
            inputs,
            finite_differences(lambda: compute_loss(scale_by_context=True), inputs),
        ),
        (trainer.outputs, outputs, finite_differences(compute_loss, outputs)),
    ]:
        np.testing.assert_allclose(
            (initial - trained) / LEARNING_RATE, gradient, atol=0.03 * abs(gradient).max()
        )


@pytest.mark.parametrize("cbow", [False, True])
@pytest.mark.parametrize(
    ("lane_count", "negative_count"), [(4, 5), (8, 1), (8, 6), (16, 5), (16, 14)]
)
def test_negative_sampling_follows_gradient(
    monkeypatch, finite_differences, cbow, lane_count, negative_count
):
    monkeypatch.setattr(cpu, "get_native_lanes", lambda: create_lanes(lane_count))
    loss = create_single_negative_loss(negative_count)
    trainer = SimdTrainer(
        create_corpus(LINES), FREQUENCIES, loss, None, dim=DIM, cbow=cbow, thread_count=1
    )

    def compute_word_loss(word, scores):
        return np.logaddexp(0, -scores[word]) + negative_count * np.logaddexp(0, scores[-1])

    check_job(trainer, cbow, compute_word_loss, finite_differences)


@pytest.mark.parametrize("cbow", [False, True])
def test_hierarchical_softmax_follows_gradient(finite_differences, cbow):
    loss = HierarchicalSoftmax(FREQUENCIES)
    paths, codes, depths = loss.tree
    assert depths[110] > 12
    trainer = SimdTrainer(
        create_corpus(LINES), FREQUENCIES, loss, None, dim=DIM, cbow=cbow, thread_count=1
    )

    def compute_word_loss(word, scores):
        signs = 2 * (codes[word] >> np.arange(depths[word]) & 1) - 1
        return np.logaddexp(0, signs * scores[paths[word, : depths[word]]]).sum()

    check_job(trainer, cbow, compute_word_loss, finite_differences)


def test_softmax_follows_gradient(finite_differences):
    trainer = SoftmaxTrainer(
        create_corpus(LINES), FREQUENCIES, None, dim=DIM, cbow=True, thread_count=1, epoch_count=1
    )
    check_job(trainer, True, lambda word, s: np.log(np.exp(s).sum()) - s[word], finite_differences)


@pytest.mark.parametrize("cbow", [False, True])
def test_row_cache_loses_no_updates(cbow):
    """Without damping, one worker of two gives the same weights as a single worker."""
    lines = np.random.default_rng(0).integers(WORD_COUNT, size=(40, 20)).tolist()
    text, uniform = create_corpus(lines, chunk_size=64), np.full(WORD_COUNT, 1 / WORD_COUNT)
    loss = NegativeSampling(uniform, uniform, 5, 0.75)
    results = []
    for thread_count in (1, 2):
        trainer = SimdTrainer(
            text, uniform, loss, None, dim=20, cbow=cbow, thread_count=thread_count
        )
        trainer.inputs[:] = np.random.default_rng(1).normal(0, 0.3, trainer.inputs.shape)
        trainer.workers[-1](Job(np.arange(0, len(text.ids), 64), 1, (0.05, 0.01)))
        results.append(np.concatenate([trainer.inputs, trainer.outputs]))
    assert trainer._row_caches[0].hot_row_count == WORD_COUNT
    np.testing.assert_allclose(*results, atol=1e-5)
