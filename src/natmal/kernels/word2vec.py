"""Skip-gram and CBOW: slide a window over the corpus, and predict its center word.

Exactly one of `sampler` and `tree` is None. `ring` is None without subwords, and `replica` is None
for lock-free (Hogwild) training. Numba compiles each combination without its unreachable branches.
"""

from typing import NamedTuple

import numpy as np

from natmal.kernels.barrier import wait_at_barrier
from natmal.kernels.context_windows import ChunkedCorpus, Windows, find_windows
from natmal.kernels.deterministic_merge import (
    Replica,
    copy_conflicting_rows,
    merge_conflicting_rows,
    publish_row_count,
    record_access,
    synchronize_hot_rows,
)
from natmal.kernels.jit import get_item, inline, kernel
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS
from natmal.kernels.row_cache import (
    RowLayout,
    copy_hot_rows,
    count_rows_to_merge,
    locate_row,
    merge_hot_rows,
    prefetch_rows,
)
from natmal.kernels.sgd_step import (
    MAX_INPUT_COUNT,
    TILE_SIZE,
    Targets,
    Workspace,
    update_input_pair,
    update_inputs,
)
from natmal.kernels.simd import (
    CACHE_LINE_LANES,
    Registers,
    add_to_rows,
    load,
    reduce_sum,
    store,
    zeros,
)
from natmal.kernels.subword_buffer import RingBuffer, advance_ring_buffer, locate_slot
from natmal.kernels.targets import (
    NEGATIVE_STRIDE,
    HuffmanTree,
    NegativeSampler,
    get_path_targets,
    get_sampled_targets,
    sample_negatives,
)
from natmal.utils.arrays import Int64Array

_PREFETCH_DISTANCE = 4  # In tokens.


class Worker(NamedTuple):
    """The buffers and row layouts of one training thread."""

    workspace: Workspace
    inputs: RowLayout
    outputs: RowLayout
    windows: Windows
    input_offsets: Int64Array  # The offset of the input row of each token of `windows`.
    is_cbow: bool
    means_offset: int  # Offset of two rows for CBOW's context means, then two for initial values.
    delta_offsets: Int64Array  # Offsets of two adjacent rows for the updates of the means.
    stop_flag: Int64Array  # Another thread sets its element to 1 to cancel the job.


@kernel
def train_job(
    corpus: ChunkedCorpus,
    chunk_starts: Int64Array,
    seed: int,
    learning_rates: tuple[float, float],
    worker: Worker,
    sampler: NegativeSampler | None,
    tree: HuffmanTree | None,
    ring: RingBuffer | None,
    replica: Replica | None,
) -> tuple[float, int]:
    """Train on the chunks at `chunk_starts`. Return the sum of the losses and their number.

    The learning rate changes linearly between the two `learning_rates`. All replicas must receive
    the same number of chunks. A chunk that starts at the end of the corpus is empty.
    """
    weights, _, width, _ = worker.workspace
    windows = worker.windows
    loss_sum, prediction_count = 0.0, 0
    copy_hot_rows(weights, worker.inputs)
    copy_hot_rows(weights, worker.outputs)
    for chunk_index, start in enumerate(chunk_starts):
        begin, end, token_count = find_windows(corpus, start, seed, windows)
        negatives = worker.input_offsets[:0]
        if sampler is not None:
            negatives = sampler.samples[: sample_negatives(sampler, token_count, ~(seed + start))]
        if replica is not None:
            _publish_accessed_rows(replica, worker, token_count, negatives, tree, ring)
            if not wait_at_barrier(replica.barrier, replica.thread_index):
                return loss_sum, prediction_count
            copy_conflicting_rows(weights, width, replica)
        for index in range(len(negatives)):
            negatives[index] = locate_row(worker.outputs, negatives[index])
        for position in range(token_count):
            if ring is None:
                worker.input_offsets[position] = locate_row(worker.inputs, windows.words[position])
            else:
                worker.input_offsets[position] = locate_slot(ring, position, width)

        loss, loaded_count = zeros((0,), CACHE_LINE_LANES), 0
        repeat_rate = (
            _estimate_repeat_rate(windows, token_count) if worker.is_cbow else np.float32(0)
        )
        rate_slope = (learning_rates[1] - learning_rates[0]) / len(chunk_starts)
        for position in range(begin, end, 1 + worker.is_cbow):
            if worker.stop_flag[0]:
                return loss_sum, prediction_count
            if ring is not None:
                while loaded_count < min(position + corpus.window + 2, token_count):
                    advance_ring_buffer(
                        weights, worker.inputs, ring, windows.words, token_count, loaded_count
                    )
                    loaded_count += 1
            progress = chunk_index + np.float32(position) / np.float32(end)
            learning_rate = np.float32(learning_rates[0] + rate_slope * progress)
            prefetch_position = position + _PREFETCH_DISTANCE
            _prefetch_new_rows(worker, sampler, prefetch_position, corpus.window, token_count)
            if worker.is_cbow:
                _prefetch_new_rows(
                    worker, sampler, prefetch_position + 1, corpus.window, token_count
                )
                next_position = min(position + 1, end - 1)
                loss += _train_cbow(
                    worker, sampler, tree, position, next_position, learning_rate, repeat_rate
                )
                prediction_count += min(2, end - position)
            else:
                loss += _train_skipgram(worker, sampler, tree, position, learning_rate)
                left, right = get_item(windows.left, position), get_item(windows.right, position)
                prediction_count += right - left

        if ring is not None:
            for position in range(
                max(loaded_count, ring.slot_count), loaded_count + ring.slot_count
            ):
                advance_ring_buffer(
                    weights, worker.inputs, ring, windows.words, loaded_count, position
                )
        if replica is not None:
            if not wait_at_barrier(replica.barrier, replica.thread_index):
                return loss_sum, prediction_count
            merge_conflicting_rows(weights, width, replica)
        for layout in (worker.inputs, worker.outputs):
            row_count = count_rows_to_merge(layout, chunk_index + 1, len(chunk_starts))
            if replica is None:
                merge_hot_rows(weights, layout, row_count)
            else:
                synchronize_hot_rows(weights, layout, row_count, replica)
        loss_sum += reduce_sum(loss)
    return loss_sum, prediction_count


@inline
def _publish_accessed_rows(
    replica: Replica,
    worker: Worker,
    token_count: int,
    negatives: Int64Array,
    tree: HuffmanTree | None,
    ring: RingBuffer | None,
) -> None:
    """Publish every row that the chunk may read or write, including writes that add zero."""
    first_output_row, row_count = worker.outputs.shared_offset // worker.workspace.width, 0
    for word in worker.windows.words[:token_count]:
        if ring is None:
            row_count = record_access(replica, word, row_count)
        else:
            starts, rows, _ = ring.composition
            for row in rows[starts[word] : starts[word + 1]]:
                if row < worker.inputs.hot_row_count:
                    break
                row_count = record_access(replica, row, row_count)
        if tree is None:
            row_count = record_access(replica, first_output_row + word, row_count)
        else:
            for node in tree.paths[word, : tree.depths[word]]:
                row_count = record_access(replica, first_output_row + node, row_count)
    for row in negatives:
        row_count = record_access(replica, first_output_row + row, row_count)
    publish_row_count(replica, row_count)


@inline
def _train_skipgram(
    worker: Worker,
    sampler: NegativeSampler | None,
    tree: HuffmanTree | None,
    position: int,
    learning_rate: np.float32,
) -> Registers:
    """Predict the center word at `position` from each of its context words."""
    offsets = worker.input_offsets
    left, right = get_item(worker.windows.left, position), get_item(worker.windows.right, position)
    # Overwriting the center makes the context contiguous, as offsets[left + 1 : right + 1].
    center_offset, offsets[position] = offsets[position], offsets[left]
    loss = zeros((0,), CACHE_LINE_LANES)
    for tile_start in range(0, _count_targets(worker, sampler, tree, position), TILE_SIZE):
        targets = _get_targets(worker, sampler, tree, position, tile_start)
        for start in range(left + 1, right + 1, MAX_INPUT_COUNT):
            count = min(right + 1 - start, MAX_INPUT_COUNT)
            loss += update_inputs(worker.workspace, offsets, start, count, targets, learning_rate)
    offsets[position] = center_offset
    return loss


@inline
def _train_cbow(
    worker: Worker,
    sampler: NegativeSampler | None,
    tree: HuffmanTree | None,
    position: int,
    next_position: int,
    learning_rate: np.float32,
    repeat_rate: np.float32,
) -> Registers:
    """Predict two center words from the means of their contexts, or one if the positions match."""
    _compute_context_mean(worker, position, 0)
    _compute_context_mean(worker, next_position, 1)
    loss, is_pair = zeros((0,), CACHE_LINE_LANES), next_position > position
    target_count = max(
        _count_targets(worker, sampler, tree, position),
        _count_targets(worker, sampler, tree, next_position),
    )
    for tile_start in range(0, target_count, TILE_SIZE):
        if tile_start:
            _refresh_context_means(worker, tile_start == TILE_SIZE)
        targets = _get_targets(worker, sampler, tree, position, tile_start)
        tile, positive_mask, negative_mask = _get_targets(
            worker, sampler, tree, next_position, tile_start
        )
        next_targets = tile, positive_mask * is_pair, negative_mask * is_pair
        loss += update_input_pair(
            worker.workspace,
            worker.means_offset,
            worker.delta_offsets,
            targets,
            next_targets,
            learning_rate,
        )
    _update_context_rows(worker, position, 0, repeat_rate)
    _update_context_rows(worker, next_position, 1, repeat_rate)
    return loss


@inline
def _compute_context_mean(worker: Worker, position: int, mean_index: int) -> None:
    """Store the context mean of `position` as mean `mean_index`, and reset its update to zero."""
    weights, _, width, _ = worker.workspace
    left, right = get_item(worker.windows.left, position), get_item(worker.windows.right, position)
    scale, delta_offset = np.float32(1) / np.float32(right - left), worker.delta_offsets[mean_index]
    for column in range(0, width, CACHE_LINE_FLOATS):
        context_sum = zeros((0,), CACHE_LINE_LANES)
        store(weights, delta_offset, column, context_sum)
        for index in range(left, right):
            row_offset = get_item(worker.input_offsets, index + (index >= position))
            context_sum += load(weights, row_offset, column, CACHE_LINE_LANES)
        store(weights, worker.means_offset + mean_index * width, column, context_sum * scale)


@inline
def _refresh_context_means(worker: Worker, is_first_refresh: bool) -> None:
    """Apply the accumulated updates to both means. Many steps from a stale mean would overshoot."""
    weights, _, width, _ = worker.workspace
    initial_offset = worker.means_offset + 2 * width
    for column in range(0, 2 * width, CACHE_LINE_FLOATS):
        if is_first_refresh:
            mean = load(weights, worker.means_offset, column, CACHE_LINE_LANES)
            store(weights, initial_offset, column, mean)
        delta = load(weights, worker.delta_offsets[0], column, CACHE_LINE_LANES)
        initial_mean = load(weights, initial_offset, column, CACHE_LINE_LANES)
        store(weights, worker.means_offset, column, initial_mean + delta)


@inline
def _update_context_rows(
    worker: Worker, position: int, mean_index: int, repeat_rate: np.float32
) -> None:
    """Add the full update of the mean to each context word, as word2vec.c does.

    A word that occurs n times in the context would move the mean n times too far, so the update is
    divided by the expected multiplicity of a word if that exceeds 1.
    """
    weights, _, width, _ = worker.workspace
    left, right = get_item(worker.windows.left, position), get_item(worker.windows.right, position)
    delta_offset = worker.delta_offsets[mean_index]
    multiplicity = np.float32(right - left) * repeat_rate
    if multiplicity > 1:
        for column in range(0, width, CACHE_LINE_FLOATS):
            delta = load(weights, delta_offset, column, CACHE_LINE_LANES)
            store(weights, delta_offset, column, delta / multiplicity)
    for index in range(left, right):
        row_offset = get_item(worker.input_offsets, index + (index >= position))
        for column in range(0, width, CACHE_LINE_FLOATS):
            delta = load(weights, delta_offset, column, CACHE_LINE_LANES)
            add_to_rows(weights, row_offset, column, delta)


@inline
def _estimate_repeat_rate(windows: Windows, token_count: int) -> np.float32:
    """Estimate the probability that two tokens of a window are the same word."""
    match_count = 0
    for position in range(token_count):
        left, right = get_item(windows.left, position), get_item(windows.right, position)
        match_count += get_item(windows.words, left) == get_item(windows.words, right)
    return np.float32(match_count / max(token_count, 1))


@inline
def _count_targets(
    worker: Worker, sampler: NegativeSampler | None, tree: HuffmanTree | None, position: int
) -> int:
    count = 0
    if sampler is not None:
        count = sampler.negative_count + 1
    if tree is not None:
        count = tree.depths[get_item(worker.windows.words, position)]
    return count


@inline
def _get_targets(
    worker: Worker,
    sampler: NegativeSampler | None,
    tree: HuffmanTree | None,
    position: int,
    tile_start: int,
) -> Targets:
    word = get_item(worker.windows.words, position)
    targets = (0, 0, 0, 0, 0, 0), 0, 0
    if sampler is not None:
        center_offset = locate_row(worker.outputs, word)
        targets = get_sampled_targets(sampler, center_offset, position, tile_start)
    if tree is not None:
        targets = get_path_targets(tree, worker.outputs, word, tile_start)
    return targets


@inline
def _prefetch_new_rows(
    worker: Worker, sampler: NegativeSampler | None, position: int, window: int, token_count: int
) -> None:
    """Prefetch the three rows that are first accessed at `position`."""
    if sampler is not None:
        position = min(position, token_count - 1)
        input_offset = get_item(worker.input_offsets, min(position + window, token_count - 1))
        center_offset = locate_row(worker.outputs, get_item(worker.windows.words, position))
        negative_offset = get_item(
            sampler.samples, position + sampler.negative_count * NEGATIVE_STRIDE
        )
        offsets = input_offset, center_offset, negative_offset
        prefetch_rows(worker.workspace.weights, offsets, worker.workspace.width)
