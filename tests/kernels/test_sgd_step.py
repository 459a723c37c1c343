"""The SGD step compared with its formula, at every register width."""

import numpy as np
import pytest
from numba import njit

from natmal.kernels.memory_layout import CACHE_LINE_FLOATS, aligned_zeros, get_padded_width
from natmal.kernels.sgd_step import (
    MAX_INPUT_COUNT,
    Workspace,
    compute_logistic_terms,
    get_scratch_size,
    update_input_pair,
    update_inputs,
)
from natmal.kernels.simd import CACHE_LINE_LANES, create_lanes, load, store

LANE_COUNTS = [4, 8, 16]
LEARNING_RATE = np.float32(0.1)


@njit
def run_update_inputs(workspace, offsets, targets, loss):
    store(loss, 0, 0, update_inputs(workspace, offsets, 0, len(offsets), targets, LEARNING_RATE))


@njit
def run_update_input_pair(workspace, delta_offsets, first_targets, second_targets, loss):
    lane_losses = update_input_pair(
        workspace, 0, delta_offsets, first_targets, second_targets, LEARNING_RATE
    )
    store(loss, 0, 0, lane_losses)


@njit
def run_logistic_terms(margins, errors, losses):
    for offset in range(0, len(margins), CACHE_LINE_FLOATS):
        error, loss = compute_logistic_terms(load(margins, offset, 0, CACHE_LINE_LANES))
        store(errors, offset, 0, error)
        store(losses, offset, 0, loss)


def compute_expected_step(weights, input_rows, target_rows, signs):
    """Return the loss, and the updates of the input rows and of the target rows."""
    inputs, targets, signs = weights[input_rows], weights[target_rows], np.array(signs)
    margins = signs * (inputs @ targets.T)
    gradient = LEARNING_RATE * signs / (1 + np.exp(margins))
    return (abs(signs) * np.logaddexp(0, -margins)).sum(), gradient @ targets, gradient.T @ inputs


def create_random_workspace(dim, lane_count):
    width = get_padded_width(dim)
    weights = aligned_zeros(30 * width)
    matrix = weights.reshape(-1, width)
    matrix[:, :dim] = np.random.default_rng(dim).normal(0, dim**-0.25, (30, dim))
    scratch = aligned_zeros(get_scratch_size(width))
    return Workspace(weights, scratch, width, create_lanes(lane_count)), matrix


def create_targets(workspace, rows, signs):
    masks = (sum(1 << k for k in range(6) if signs[k] == sign) for sign in (1, -1))
    return tuple(row * workspace.width for row in rows), *masks


@pytest.mark.parametrize("lane_count", LANE_COUNTS)
@pytest.mark.parametrize("dim", [1, 16, 100, 301])
@pytest.mark.parametrize(
    ("input_rows", "target_rows", "signs"),
    [
        ([3], [20, 21, 22, 23, 24, 25], [1, -1, -1, -1, -1, -1]),
        (list(range(MAX_INPUT_COUNT)), [20, 21, 22, 23, 24, 25], [1, -1, 1, 1, -1, 0]),
        ([4, 4, 7, 4, 7], [20, 21, 21, 20, 22, 21], [1, -1, -1, 0, -1, -1]),
    ],
    ids=["one input", "maximum inputs", "repeated rows"],
)
def test_update_inputs_matches_formula(lane_count, dim, input_rows, target_rows, signs):
    workspace, weights = create_random_workspace(dim, lane_count)
    expected = weights.astype(float)
    expected_loss, input_deltas, target_deltas = compute_expected_step(
        expected, input_rows, target_rows, signs
    )
    np.add.at(expected, input_rows, input_deltas)
    np.add.at(expected, target_rows, target_deltas)

    loss = np.zeros(CACHE_LINE_FLOATS, np.float32)
    targets = create_targets(workspace, target_rows, signs)
    run_update_inputs(workspace, np.array(input_rows) * workspace.width, targets, loss)

    np.testing.assert_allclose(weights, expected, atol=1e-5)
    assert loss.sum() == pytest.approx(expected_loss, rel=1e-4)
    assert not weights[:, dim:].any()


@pytest.mark.parametrize("lane_count", LANE_COUNTS)
def test_update_input_pair_matches_two_single_updates(lane_count):
    workspace, weights = create_random_workspace(50, lane_count)
    signed_targets = [
        ([20, 21, 22, 23, 24, 25], [1, -1, -1, -1, 0, -1]),
        ([10, 11, 11, 12, 13, 14], [1, -1, -1, 1, 0, 0]),
    ]
    expected, expected_loss = weights.astype(float), 0
    for row, (target_rows, signs) in enumerate(signed_targets):
        row_loss, input_delta, target_deltas = compute_expected_step(
            expected, [row], target_rows, signs
        )
        expected[[5 + row]] += input_delta
        np.add.at(expected, target_rows, target_deltas)
        expected_loss += row_loss

    loss = np.zeros(CACHE_LINE_FLOATS, np.float32)
    targets = [create_targets(workspace, rows, signs) for rows, signs in signed_targets]
    run_update_input_pair(workspace, np.array([5, 6]) * workspace.width, *targets, loss)

    np.testing.assert_allclose(weights, expected, atol=1e-5)
    assert loss.sum() == pytest.approx(expected_loss, rel=1e-4)


def test_compute_logistic_terms_meets_error_bound():
    margins = np.linspace(-60, 60, 16_000, dtype=np.float32)
    errors, losses = np.empty((2, len(margins)), np.float32)
    run_logistic_terms(margins, errors, losses)
    np.testing.assert_allclose(errors, 1 / (1 + np.exp(margins.astype(float))), atol=2e-5, rtol=0)
    np.testing.assert_allclose(losses, np.logaddexp(0, -margins.astype(float)), atol=2e-5, rtol=0)


def test_compute_logistic_terms_propagates_nan_to_loss():
    margins, errors, losses = np.full((3, CACHE_LINE_FLOATS), np.nan, np.float32)
    losses[:] = 0
    run_logistic_terms(margins, errors, losses)
    assert np.isnan(losses).all()
