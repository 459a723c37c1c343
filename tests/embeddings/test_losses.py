import heapq

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from natmal.embeddings.training.backends.softmax import compute_gradients
from natmal.embeddings.training.losses import HierarchicalSoftmax, NegativeSampling
from natmal.kernels.sampling import MAX_THRESHOLD

word_counts = st.lists(st.integers(1, 10**6), min_size=2, max_size=60).map(
    lambda counts: np.array(counts, float)
)


@given(word_counts, st.sampled_from([-1, 0, 0.75, 1]))
def test_negatives_are_drawn_by_counts_to_exponent(counts, exponent):
    thresholds, aliases = NegativeSampling(counts / counts.sum(), counts, 5, exponent).alias_table.T
    probabilities = thresholds / MAX_THRESHOLD
    actual = (probabilities + np.bincount(aliases, 1 - probabilities, len(counts))) / len(counts)
    np.testing.assert_allclose(actual, counts**exponent / (counts**exponent).sum(), atol=1e-8)


@given(word_counts)
def test_tree_has_optimal_huffman_cost(counts):
    heap, cost = sorted(counts), 0
    while len(heap) > 1:
        merged_weight = heapq.heappop(heap) + heapq.heappop(heap)
        heapq.heappush(heap, merged_weight)
        cost += merged_weight
    assert counts @ HierarchicalSoftmax(counts / counts.sum()).tree.depths == cost


@given(word_counts)
def test_tree_probabilities_sum_to_one(counts):
    scores = np.random.default_rng(0).normal(size=len(counts) - 1).astype(np.float32)
    weights = HierarchicalSoftmax(counts / counts.sum()).compute_logits(scores)
    assert np.exp(weights).sum() == pytest.approx(1, abs=1e-5)


def test_skewed_counts_fit_tree_codes():
    frequencies = 0.6 ** np.arange(200)
    assert HierarchicalSoftmax(frequencies / frequencies.sum()).tree.paths.shape[1] <= 60


def test_softmax_gradients_match_finite_differences(finite_differences):
    rng = np.random.default_rng(1)
    hidden, outputs = rng.normal(size=(3, 4)), rng.normal(size=(7, 4))
    rows, words = [0, 0, 0, 1, 2], [5, 5, 1, 6, 0]

    def compute_loss():
        weights = np.exp(hidden @ outputs.T)
        return -np.log(weights[rows, words] / weights.sum(axis=1)[rows]).sum()

    targets = sparse.coo_array((np.ones(5), (rows, words)), (3, 7))
    loss_sum, hidden_gradient, output_gradient = compute_gradients(hidden, outputs, targets)
    assert loss_sum == pytest.approx(compute_loss())
    np.testing.assert_allclose(hidden_gradient, finite_differences(compute_loss, hidden), atol=1e-4)
    np.testing.assert_allclose(
        output_gradient, finite_differences(compute_loss, outputs), atol=1e-4
    )
