import numpy as np
import pytest
from scipy.optimize import minimize

from natmal.lexicon.counter_fitting import compute_mean_cosine, counter_fit
from natmal.lexicon.pair_constraints import NO_PAIRS, WeightedPairs, compute_pair_cosines
from natmal.vectors.evaluation import analogies
from natmal.vectors.search import normalize_rows


def create_random_matrix(row_count, dim, mean=0.0):
    return (np.random.default_rng(0).normal(size=(row_count, dim)) + mean).astype(np.float32)


def test_counter_fit_minimizes_documented_objective():
    matrix, mean_cosine = create_random_matrix(7, 5, 0.5), 0.2
    rows = np.array([[0, 1], [0, 2], [1, 3], [0, 4], [4, 5], [2, 6]])
    signed_weights = np.array([1, 1, 0.5, -1, -0.5, -1], np.float32)
    is_synonym = signed_weights > 0

    def compute_degree(row, pair_is_synonym):
        mask = (rows == row).any(axis=1) & (is_synonym == pair_is_synonym)
        return max(1, np.abs(signed_weights)[mask].sum())

    degree_products = np.array(
        [
            compute_degree(first, pair_is_synonym) * compute_degree(second, pair_is_synonym)
            for (first, second), pair_is_synonym in zip(rows, is_synonym, strict=True)
        ]
    )
    weights = np.abs(signed_weights) * np.where(is_synonym, 2, 4) / degree_products**0.25

    def compute_objective(values):
        vectors = values.reshape(matrix.shape)
        vectors = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
        cosines = np.vecdot(vectors[rows[:, 0]], vectors[rows[:, 1]])
        floor, ceiling = 0.2 + 0.8 * 0.7, 0.2 - 0.8 * 0.15
        violations = np.where(is_synonym, floor - cosines, cosines - ceiling).clip(0)
        return ((vectors - normalize_rows(matrix)) ** 2).sum() + weights @ violations**2

    initial_values = matrix.ravel().astype(float)
    minimum = minimize(compute_objective, initial_values).fun
    pairs = WeightedPairs(rows, signed_weights)
    fitted = counter_fit(matrix, pairs, NO_PAIRS, NO_PAIRS.rows, mean_cosine, 2, 4)
    assert minimum < compute_objective(initial_values) / 2
    assert compute_objective(fitted.astype(float)) == pytest.approx(minimum, rel=0.01)


def test_compute_mean_cosine_ignores_zero_rows():
    matrix = create_random_matrix(6, 8, 1)
    expected = (normalize_rows(matrix) @ normalize_rows(matrix).T)[np.triu_indices(6, 1)].mean()
    assert compute_mean_cosine(np.pad(matrix, [(0, 3), (0, 0)])) == pytest.approx(expected, 1e-5)


def test_counter_fit_separates_negations_and_preserves_their_analogies():
    base_vectors, noise = np.split(create_random_matrix(80, 50), 2)
    matrix = np.vstack([base_vectors, base_vectors + 0.4 * noise + 0.4])
    rows = np.arange(80).reshape(2, -1).T
    pairs = WeightedPairs(rows, np.full(40, -1, np.float32))
    questions = np.hstack([rows, np.roll(rows, 1, axis=0)])

    def fit_matrix(negations, push=2):
        return counter_fit(matrix, pairs, NO_PAIRS, negations, 0, 1, push)

    def compute_accuracy(vectors):
        return analogies.score_analogies(questions, vectors, np.arange(80)).mean()

    fitted, initial_cosine = fit_matrix(rows), compute_pair_cosines(matrix, rows).mean()
    assert compute_pair_cosines(fitted, rows).mean() < initial_cosine - 0.3
    assert compute_accuracy(fitted) > 0.9 > 0.5 > compute_accuracy(fit_matrix(rows[:0]))
    assert (fit_matrix(rows, push=0) == matrix).all()


@pytest.mark.parametrize("strength", [2, 20])
def test_counter_fit_does_not_overshoot_for_high_degree_word(strength):
    matrix = create_random_matrix(400, 50)
    rows = np.column_stack([np.zeros(399, int), np.arange(1, 400)])
    pairs = WeightedPairs(rows, np.ones(399, np.float32))
    fitted = counter_fit(matrix, pairs, NO_PAIRS, NO_PAIRS.rows, 0, strength, strength)
    initial_cosine = compute_pair_cosines(matrix, rows).mean()
    assert initial_cosine + 0.1 < compute_pair_cosines(fitted, rows).mean() < 0.75
