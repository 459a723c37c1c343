"""The SGD step of word2vec and fastText: a few input rows against a tile of six target rows.

With inputs X, targets T, and a sign per target (+1 positive, -1 negative, 0 ignored):

    loss = -sum(|sign| * log sigmoid(sign * X @ T.T))
    G = learning_rate * sign * sigmoid(-sign * X @ T.T)
    X, T = X + G @ T, T + G.T @ X

These matrix products are small enough to stay in registers. A row is identified by its offset in
the single array that holds all weights.
"""

import math
from typing import NamedTuple

import numpy as np

from natmal.kernels.jit import get_item, inline
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.simd import (
    CACHE_LINE_LANES,
    Lanes,
    Registers,
    add_to_rows,
    broadcast_lanes,
    load,
    store,
    sum_lanes,
    sum_rows,
    unpack_bits,
    zeros,
)
from natmal.utils.arrays import Float32Array, Int64Array

TILE_SIZE = 6  # Targets per step. The scores of two inputs then use 12 of AVX2's 16 registers.
MAX_INPUT_COUNT = 10  # Inputs per step. More updates from the same stale targets can overshoot.
_INPUT_COPIES_OFFSET = CACHE_LINE_FLOATS * MAX_INPUT_COUNT // 2

type Tile = tuple[int, int, int, int, int, int]
# The offsets of the target rows, and the bit masks of the positive and the negative targets.
type Targets = tuple[Tile, int, int]


class Workspace(NamedTuple):
    """The weights, and the buffer of one thread."""

    weights: Float32Array
    scratch: Float32Array  # A cache line of scores per pair of inputs, then copies of the inputs.
    width: int
    lanes: Lanes


def get_scratch_size(width: int) -> int:
    """Return the required length of the scratch buffer for rows of `width` floats."""
    return _INPUT_COPIES_OFFSET + MAX_INPUT_COUNT * width


@inline
def update_inputs(
    workspace: Workspace,
    input_offsets: Int64Array,
    start: int,
    count: int,
    targets: Targets,
    learning_rate: np.float32,
) -> Registers:
    """Train `count` inputs from index `start` on the same targets. Return the loss per lane."""
    tile, positive_mask, negative_mask = targets
    pair_count, last_index = (count + 1) >> 1, start + count - 1
    for pair in range(pair_count):
        index = start + 2 * pair
        _compute_scores(
            workspace,
            pair,
            get_item(input_offsets, index),
            tile,
            get_item(input_offsets, min(index + 1, last_index)),
            tile,
        )
    loss = zeros((0,), CACHE_LINE_LANES)
    for pair in range(pair_count):  # In a separate loop, these long dependency chains overlap.
        # This factor repeats a mask for the pair's second input, if there is one.
        mask_factor = 1 + (1 << TILE_SIZE) * (2 * pair + 1 < count)
        loss += _compute_gradients(
            workspace, pair, positive_mask * mask_factor, negative_mask * mask_factor, learning_rate
        )
    _apply_gradients(workspace, 0, count, input_offsets, start, tile)
    return loss


@inline
def update_input_pair(
    workspace: Workspace,
    input_offset: int,
    delta_offsets: Int64Array,
    first_targets: Targets,
    second_targets: Targets,
    learning_rate: np.float32,
) -> Registers:
    """Train two adjacent rows on separate targets, and add their updates to `delta_offsets`.

    With a single input, the CPU would stall on the latency of each intermediate result.
    """
    _compute_scores(
        workspace,
        0,
        input_offset,
        first_targets[0],
        input_offset + workspace.width,
        second_targets[0],
    )
    positive_mask = first_targets[1] | second_targets[1] << TILE_SIZE
    negative_mask = first_targets[2] | second_targets[2] << TILE_SIZE
    loss = _compute_gradients(workspace, 0, positive_mask, negative_mask, learning_rate)
    _apply_gradients(workspace, 0, 1, delta_offsets, 0, first_targets[0])
    _apply_gradients(workspace, 1, 2, delta_offsets, 0, second_targets[0])
    return loss


@inline
def compute_logistic_terms(margin: Registers) -> tuple[Registers, Registers]:
    """Return sigmoid(-margin) and -log(sigmoid(margin)), with absolute errors below 2e-5."""
    magnitude = abs(margin)
    x = min(magnitude, 20.0) * (1 / 16)
    exponential = (1 + x) + x * x * ((1 / 2 + x * (1 / 6)) + x * x * (1 / 24))
    for _ in range(4):
        exponential = exponential * exponential  # exp(magnitude) = exp(magnitude / 16) ** 16
    t = 1 / (1 + exponential)
    # This polynomial is a least-squares fit of -log(1 - t) on [0, 1/2].
    log_term = t + t * t * (0.492542 + t * (0.430622 + t * (-0.165697 + t * 0.848802)))
    return 0.5 - math.copysign(0.5 - t, margin), log_term + 0.5 * (magnitude - margin)


@inline
def _compute_scores(
    workspace: Workspace, pair: int, x_offset: int, x_tile: Tile, y_offset: int, y_tile: Tile
) -> None:
    """Write the dot products of two inputs with their tiles to the scratch buffer."""
    weights, scratch, width, lanes = workspace
    copy_offset = _INPUT_COPIES_OFFSET + 2 * pair * width
    x_scores = y_scores = zeros(x_tile, lanes)
    for column in range(0, width, len(lanes)):
        x, y = load(weights, x_offset, column, lanes), load(weights, y_offset, column, lanes)
        x_scores += x * load(weights, x_tile, column, lanes)
        y_scores += y * load(weights, y_tile, column, lanes)
        # A word can occur twice in a window, and both occurrences must use its previous values.
        store(scratch, copy_offset, column, x)
        store(scratch, copy_offset + width, column, y)
    store(scratch, pair * CACHE_LINE_FLOATS, 0, sum_lanes(x_scores, y_scores))


@inline
def _compute_gradients(
    workspace: Workspace,
    pair: int,
    positive_mask: int,
    negative_mask: int,
    learning_rate: np.float32,
) -> Registers:
    """Replace the scores of an input pair by their entries of G, and return their loss."""
    signs = unpack_bits(positive_mask) - unpack_bits(negative_mask)
    scores = load(workspace.scratch, pair * CACHE_LINE_FLOATS, 0, CACHE_LINE_LANES)
    errors, losses = compute_logistic_terms(scores * signs)
    store(workspace.scratch, pair * CACHE_LINE_FLOATS, 0, errors * (signs * learning_rate))
    return losses * abs(signs)


@inline
def _apply_gradients(
    workspace: Workspace, start: int, stop: int, offsets: Int64Array, first_index: int, tile: Tile
) -> None:
    """For each scored input i in [start, stop), update `tile` and `offsets[first_index + i]`."""
    weights, scratch, width, lanes = workspace
    for column in range(0, width, len(lanes)):
        targets, target_deltas = load(weights, tile, column, lanes), zeros(tile, lanes)
        for i in range(start, stop):
            gradient = broadcast_lanes(
                scratch, (i >> 1) * CACHE_LINE_FLOATS + (i & 1) * TILE_SIZE, tile, lanes
            )
            target_deltas += gradient * load(
                scratch, _INPUT_COPIES_OFFSET + i * width, column, lanes
            )
            add_to_rows(
                weights, get_item(offsets, first_index + i), column, sum_rows(gradient * targets)
            )
        add_to_rows(weights, tile, column, target_deltas)
