from itertools import combinations_with_replacement

import numpy as np
import pytest
from scipy.sparse import csr_array

from natmal.embeddings.training.backends.glove import create_tile_row, schedule_block_pairs
from natmal.io.array_store import SpillableArrayStore
from natmal.kernels.glove import ACCUMULATOR_SCALE, PAIR_DTYPE, build_objective_table, train_tile
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS, get_padded_width
from natmal.kernels.simd import create_lanes

X_MAX, ALPHA, LEARNING_RATE, DIM, BLOCK_SIZE = 10, 0.75, 0.25, 21, 3


def apply_reference_step(rows, accumulators, i, j, count):
    """Update `rows`, where `rows[word]` holds a word and a context vector, each with its bias."""
    weight = min(count / X_MAX, 1) ** ALPHA / (2 if i == j else 1)
    updates, loss = [], 0
    for word_index, context_index in [((i, 0), (j, 1)), ((j, 0), (i, 1))]:
        word, context = rows[word_index], rows[context_index]
        error = word[:-1] @ context[:-1] + word[-1] + context[-1] - np.log(count)
        loss += weight * error**2
        for index, paired_row in [(word_index, context), (context_index, word)]:
            updates.append((index, error, np.append(paired_row[:-1], 1)))
    for index, error, gradient in updates:
        squared_norm = gradient @ gradient
        accumulators[index] += ACCUMULATOR_SCALE * (weight * error) ** 2 * squared_norm / DIM
        step_size = min(LEARNING_RATE * weight / np.sqrt(accumulators[index]), 1 / squared_norm)
        rows[index] -= step_size * error * gradient
    return loss, 2 * weight


@pytest.mark.parametrize("lane_count", [4, 8, 16])
@pytest.mark.parametrize("blocks", [(0, 1), (1, 1)])
def test_train_tile_matches_formula(blocks, lane_count):
    rng = np.random.default_rng(0)
    rows = rng.normal(0, 0.4, (2 * BLOCK_SIZE, 2, DIM + 1))
    accumulators = np.ones((2 * BLOCK_SIZE, 2))
    vectors = np.zeros((2, BLOCK_SIZE, 2, get_padded_width(DIM)), np.float32)
    vectors[..., :DIM] = rows[..., :DIM].reshape(2, BLOCK_SIZE, 2, DIM)
    scalars = np.stack([rows[..., DIM], accumulators], axis=-1, dtype=np.float32).ravel()
    counts, pairs = rng.choice(np.float32([0.25, 1, 3.5, 900]), 40), np.zeros(40, PAIR_DTYPE)
    pairs["first"], pairs["second"] = rng.integers(BLOCK_SIZE, size=(2, 40))
    pairs["count"] = counts.view(np.uint32)

    table, scratch = build_objective_table(X_MAX, ALPHA), np.zeros(CACHE_LINE_FLOATS, np.float32)
    lanes = create_lanes(lane_count)
    sums = train_tile(pairs, blocks, vectors, scalars, table, DIM, LEARNING_RATE, scratch, lanes)

    first_words = blocks[0] * BLOCK_SIZE + pairs["first"]
    second_words = blocks[1] * BLOCK_SIZE + pairs["second"]
    expected = [
        apply_reference_step(rows, accumulators, i, j, count)
        for i, j, count in zip(first_words, second_words, counts, strict=True)
    ]
    np.testing.assert_allclose(sums, np.sum(expected, axis=0), rtol=1e-4)
    np.testing.assert_allclose(vectors[..., :DIM].ravel(), rows[..., :DIM].ravel(), atol=1e-3)
    np.testing.assert_allclose(scalars[::2], rows[..., DIM].ravel(), atol=1e-3)
    np.testing.assert_allclose(scalars[1::2], accumulators.ravel(), rtol=1e-4)
    assert not vectors[..., DIM:].any()


def test_build_objective_table_meets_error_bound():
    counts = np.geomspace(1e-6, 1e12, 999, dtype=np.float32)
    log_counts, weights = build_objective_table(X_MAX, ALPHA)[counts.view(np.uint32) >> 13].T
    np.testing.assert_allclose(log_counts, np.log(counts), atol=1e-3)
    np.testing.assert_allclose(weights, np.minimum(counts / X_MAX, 1) ** ALPHA, rtol=1e-3)


def test_tiles_are_shuffled_partition_of_pairs():
    counts = np.random.default_rng(0).integers(3, size=(8, 23)).astype(np.float32)
    pairs, tile_starts = create_tile_row(csr_array(counts), 3, 1, SpillableArrayStore(1e9))
    second_words = 3 * pairs["second"] + np.repeat(range(3), np.diff(tile_starts))
    restored_counts = np.zeros_like(counts)
    np.add.at(restored_counts, (pairs["first"], second_words), pairs["count"].view(np.float32))
    np.testing.assert_array_equal(restored_counts, counts)
    first_tile_words = pairs["first"][: tile_starts[1]].tolist()
    assert first_tile_words != sorted(first_tile_words)


@pytest.mark.parametrize("block_count", [1, 2, 5, 6])
def test_schedule_contains_each_block_pair_once(block_count):
    schedule = schedule_block_pairs(block_count, np.random.default_rng(0))
    block_pairs = sorted(tuple(sorted(pair)) for pair in schedule)
    assert block_pairs == list(combinations_with_replacement(range(block_count), 2))
