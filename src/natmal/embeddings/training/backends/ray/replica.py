"""One worker's copy of the model, which trains on a shard and computes its weight deltas."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.lib.stride_tricks import as_strided

from natmal.embeddings.training.backends.cpu import SimdTrainer, compute_input_update_rates
from natmal.embeddings.training.backends.ray.deltas import (
    DeltaPartition,
    RowDeltas,
    apply_partition,
)
from natmal.embeddings.training.backends.ray.sync_schedule import Round, RowLevels, slice_job
from natmal.embeddings.training.losses import HierarchicalSoftmax, Loss, NegativeSampling
from natmal.embeddings.training.scheduler import limit_thread_count
from natmal.embeddings.training.subword_layout import compose_word_vectors
from natmal.embeddings.training.trainer import Job
from natmal.kernels.context_windows import ChunkedCorpus, estimate_context_size
from natmal.kernels.delta_codec import (
    DIRECTION_COUNT,
    SCRATCH_PREFIX_SIZE,
    Curvature,
    encode_deltas,
)
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS, get_padded_width
from natmal.kernels.sampling import MAX_THRESHOLD
from natmal.kernels.sgd_step import TILE_SIZE
from natmal.kernels.subword_buffer import SubwordComposition
from natmal.utils.arrays import BoolArray, Float32Array, Float64Array, Int32Array, Int64Array
from natmal.utils.parallel import map_jobs, run_jobs

_SIGMOID_SLOPE = 0.55  # The summed derivative of the sigmoids in one update of a row.
_CURVATURE_SAMPLE_SIZE = 512  # The rows from which the second moments of a matrix are estimated.


@dataclass
class ReplicaConfig:
    """The training configuration that all replicas share."""

    text: ChunkedCorpus  # Each replica replaces the token ids with those of its shard.
    loss: Loss
    subword_composition: SubwordComposition | None
    dim: int
    cbow: bool
    reproducible: bool

    def compute_subsampled_counts(self, word_counts: Int64Array) -> Float64Array:
        """Return the expected count of each word after subsampling."""
        return word_counts * (self.text.keep_thresholds[:-1] / MAX_THRESHOLD)

    def compute_update_counts(self, word_counts: Int64Array) -> list[Float64Array]:
        """Return the expected updates per epoch of each input row, and of each output row."""
        counts, loss = self.compute_subsampled_counts(word_counts), self.loss
        input_counts = compute_input_update_rates(counts, self.subword_composition)
        if isinstance(loss, NegativeSampling):
            return [input_counts, counts + counts.sum() * loss.noise_distribution]
        paths, _, depths = cast(HierarchicalSoftmax, loss).tree
        nodes = paths[np.arange(paths.shape[1]) < depths[:, None]]
        output_counts: Any = np.bincount(nodes, counts.repeat(depths))
        return [input_counts, output_counts]


class ReplicaSpec(NamedTuple):
    """Everything that a `Replica` needs apart from its shard."""

    config: ReplicaConfig
    corpus_word_counts: Int64Array
    row_levels: Sequence[RowLevels]
    thread_count: int


class Replica:
    """A worker's weights, and the value of each row at its last synchronization."""

    def __init__(
        self, spec: ReplicaSpec, token_ids: Int32Array, shard_word_counts: Int64Array
    ) -> None:
        config, corpus_word_counts, row_levels, thread_count = spec
        self._config, self._row_levels, self._thread_count = config, row_levels, thread_count
        text = config.text._replace(ids=token_ids, token_count=int(shard_word_counts.sum()))
        self._trainer = SimdTrainer(
            text,
            config.compute_subsampled_counts(shard_word_counts) / len(token_ids),
            config.loss,
            config.subword_composition,
            dim=config.dim,
            cbow=config.cbow,
            thread_count=limit_thread_count(len(token_ids), thread_count),
            reproducible=config.reproducible,
        )
        self._weights = list(map(_view_with_padding, (self._trainer.inputs, self._trainer.outputs)))
        self._synchronized_weights = [np.zeros_like(matrix) for matrix in self._weights]

        # Skip-gram makes one update per context word, and each update of an input row involves
        # all the output rows of a prediction.
        pair_slope = _SIGMOID_SLOPE * (1 if config.cbow else estimate_context_size(text))
        slopes = [pair_slope * config.loss.output_update_rates.sum(), pair_slope]

        def compute_step_scales(word_counts: Int64Array) -> list[Float32Array]:
            update_counts = config.compute_update_counts(word_counts)
            return [
                (counts[levels.rows] * slope).astype(np.float32)
                for counts, levels, slope in zip(update_counts, row_levels, slopes, strict=True)
            ]

        self._local_step_scales = compute_step_scales(shard_word_counts)
        self._total_step_scales = compute_step_scales(corpus_word_counts)
        self._sampled_words = _sample_rows(config.compute_subsampled_counts(corpus_word_counts))
        self._sampled_output_rows = _sample_rows(config.loss.output_update_rates)

    def load_weights(self, matrices: Sequence[Float32Array], frozen_mask: BoolArray | None) -> None:
        """Set the input and output weights. Input rows in `frozen_mask` are not trained."""
        for weights, synchronized, matrix in zip(
            self._weights, self._synchronized_weights, matrices, strict=True
        ):
            weights[:, : matrix.shape[1]] = synchronized[:, : matrix.shape[1]] = matrix
        self._trainer.start_phase(None if frozen_mask is None else frozen_mask.copy())

    def run_job(self, job: Job) -> tuple[float, int]:
        """Train on `job`, and return the summed loss and the number of predictions."""
        trainer = self._trainer
        boundaries = np.linspace(
            0, 1, trainer.compute_job_count(len(job.chunk_starts)) + 1
        ).tolist()
        subjobs = (slice_job(job, span) for span in pairwise(boundaries))
        subjobs = (subjob for subjob in subjobs if len(subjob.chunk_starts))
        results = run_jobs(lambda run, subjob: run(subjob), trainer.workers, subjobs, trainer.abort)
        return sum(loss for loss, _ in results), sum(count for _, count in results)

    def compute_deltas(self, sync_round: Round, partition_count: int) -> list[DeltaPartition]:
        """Return the deltas of the rows that `sync_round` synchronizes, in equal row ranges."""
        # The curvature for each matrix comes from the other one, which it is trained against.
        hidden_rows = compose_word_vectors(
            self._weights[0], self._config.subword_composition, self._sampled_words
        )
        output_rows = self._weights[1][self._sampled_output_rows]
        curvatures = [
            _estimate_curvature(rows, self._config.dim) for rows in (output_rows, hidden_rows)
        ]

        def compute_partition(partition_index: int) -> DeltaPartition:
            partition = []
            for matrix_index, curvature in enumerate(curvatures):
                row_count = self._row_levels[matrix_index].ends[sync_round.level]
                span = slice(
                    partition_index * row_count // partition_count,
                    (partition_index + 1) * row_count // partition_count,
                )
                partition.append(self._encode_rows(matrix_index, span, sync_round, curvature))
            return partition

        return map_jobs(compute_partition, range(partition_count), self._thread_count)

    def apply_deltas(self, partitions: Sequence[DeltaPartition]) -> None:
        """Replace this replica's deltas with the merged deltas of all replicas."""
        map_jobs(
            lambda partition: apply_partition(
                partition, self._row_levels, self._weights, self._synchronized_weights
            ),
            partitions,
            self._thread_count,
        )

    def _encode_rows(
        self, matrix_index: int, span: slice, sync_round: Round, curvature: Curvature
    ) -> RowDeltas:
        (rows, ends), weights = self._row_levels[matrix_index], self._weights[matrix_index]
        rows_per_level = np.diff(ends.clip(span.start, span.stop), prepend=span.start)
        step_sizes = sync_round.accumulated_step_sizes.repeat(rows_per_level)
        changed_mask = np.empty(len(step_sizes), bool)
        values = np.empty((len(step_sizes), self._config.dim), np.uint16)
        changed_count = encode_deltas(
            weights,
            self._synchronized_weights[matrix_index],
            rows[span],
            self._local_step_scales[matrix_index][span] * step_sizes,
            self._total_step_scales[matrix_index][span] * step_sizes,
            curvature,
            changed_mask,
            values,
            np.empty(SCRATCH_PREFIX_SIZE + weights.shape[1], np.float32),
        )
        return RowDeltas(int(span.start), changed_mask, values[:changed_count])


def _view_with_padding(matrix: Float32Array) -> Float32Array:
    """Return a contiguous view of a trainer's matrix that includes the padding of each row."""
    return as_strided(matrix, (len(matrix), get_padded_width(matrix.shape[1])))


def _sample_rows(weights: Float64Array) -> Int64Array:
    """Return a systematic sample of row indices, in proportion to `weights`."""
    cumulative_weights = np.cumsum(weights)
    targets = (np.arange(_CURVATURE_SAMPLE_SIZE) + 0.5) * cumulative_weights[-1]
    rows: Int64Array = np.searchsorted(cumulative_weights, targets / _CURVATURE_SAMPLE_SIZE)
    return rows


def _estimate_curvature(opposite_rows: Float32Array, dim: int) -> Curvature:
    """Estimate the curvature for one matrix as the second moments of the other matrix's rows."""
    width = opposite_rows.shape[1]
    # After a divergence the moments are not finite. The check of the loss reports that.
    with np.errstate(all="ignore"):
        moments = opposite_rows.T @ opposite_rows / len(opposite_rows)
        moments = np.nan_to_num(moments, posinf=0, neginf=0)
    eigenvalues, eigenvectors = np.linalg.eigh(moments)
    residual_mean = eigenvalues[:-DIRECTION_COUNT].sum() / max(dim - DIRECTION_COUNT, 1)
    lane_eigenvalues = np.full(CACHE_LINE_FLOATS, residual_mean, np.float32)
    lane_eigenvalues[:DIRECTION_COUNT] = eigenvalues[-DIRECTION_COUNT:]
    directions = eigenvectors[:, -DIRECTION_COUNT:].T.flatten()
    offsets: Any = tuple(range(0, DIRECTION_COUNT * width, width))
    return Curvature(directions, offsets[:TILE_SIZE], offsets[TILE_SIZE:], lane_eigenvalues)
