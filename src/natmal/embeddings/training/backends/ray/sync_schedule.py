"""Split jobs into rounds, and decide which rows are synchronized after each round.

A row that is updated half as often is synchronized half as often. The level of round r of a job
is the number of times that 2 divides r. A row is synchronized after every round of at least its
own level, so all rows are synchronized after the last round.
"""

import logging
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from natmal.embeddings.training.backends.sync_levels import compute_sync_levels
from natmal.embeddings.training.scheduler import limit_thread_count
from natmal.embeddings.training.trainer import Job
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Float32Array, Float64Array, Int64Array

logger = logging.getLogger(__name__)

_MIN_JOBS_PER_RUN = 5
_MAX_ROUNDS_PER_WORKER, _MAX_ROUNDS_PER_JOB = 4, 64
_MAX_JOB_CHUNKS_PER_THREAD = 1 << 16  # Limits the work that a restarted worker must replay.
_UPDATES_BETWEEN_SYNCS = 100  # Per row, with 8 or more workers.
_MAX_MODEL_TRANSFERS_PER_JOB = 3
_MIN_BUDGETED_ROW_COUNT = 1 << 18  # Smaller models get the traffic budget of this many rows.
_VALUES_PER_PARTITION = 1 << 20
_THRESHOLD_GROWTH_FACTOR = 1.25
# Early in training, replicas would converge to different rotations of the vector space. The first
# rounds of a run are therefore replaced by shorter ones that grow geometrically.
_WARMUP_ROUND_COUNT, _MIN_WARMUP_GROWTH_RATE = 4, 0.25


class Round(NamedTuple):
    """The training between two synchronizations."""

    span: tuple[float, float]  # Start and end, as fractions of the job.
    level: int
    # For each level: epochs times learning rate since its rows were last synchronized.
    accumulated_step_sizes: Float32Array


class RowLevels(NamedTuple):
    """The rows of one matrix, most frequently updated first."""

    rows: Int64Array
    ends: Int64Array  # `rows[: ends[level]]` are synchronized after a round of that level.


class SyncSchedule:
    """The synchronization schedule of a run.

    `update_counts` has one array per matrix: the expected number of updates of each row in an epoch
    of `chunk_count` chunks. `thread_count` is per worker.
    """

    def __init__(
        self,
        update_counts: Sequence[Float64Array],
        chunk_count: int,
        epoch_count: int,
        worker_count: int,
        thread_count: int,
    ) -> None:
        self._chunk_count, self._worker_count = chunk_count, worker_count
        self._total_thread_count = worker_count * thread_count
        max_job_chunk_count = self._total_thread_count * _MAX_JOB_CHUNKS_PER_THREAD
        jobs_per_epoch = max(_MIN_JOBS_PER_RUN / epoch_count, chunk_count / max_job_chunk_count)
        self.chunks_per_job = math.ceil(chunk_count / math.ceil(jobs_per_epoch))
        max_round_count = min(
            min(worker_count, _MAX_ROUNDS_PER_WORKER) * worker_count,
            _MAX_ROUNDS_PER_JOB,
            self.chunks_per_job // worker_count,
        )
        self._max_level = max(max_round_count, 1).bit_length() - 1
        round_numbers = range(1, (1 << self._max_level) + 1)
        self._round_levels = [(number & -number).bit_length() - 1 for number in round_numbers]
        self.row_levels = self._assign_row_levels(update_counts)

    def _assign_row_levels(self, update_counts: Sequence[Float64Array]) -> list[RowLevels]:
        # A row of level k waits 2**k rounds. With few workers, it misses fewer updates meanwhile.
        epochs_per_round = self.chunks_per_job / self._chunk_count / len(self._round_levels)
        min_update_count = (
            _UPDATES_BETWEEN_SYNCS * max(1, 8 / self._worker_count) / epochs_per_round
        )
        orders = [np.argsort(-counts, kind="stable") for counts in update_counts]
        sorted_counts = [counts[rows] for counts, rows in zip(update_counts, orders, strict=True)]
        budgeted_row_count = max(sum(map(len, update_counts)), _MIN_BUDGETED_ROW_COUNT)
        while True:
            ends = [
                np.append(
                    compute_sync_levels(counts, min_update_count, self._max_level), len(counts)
                )
                for counts in sorted_counts
            ]
            sent_row_count = np.sum(ends, axis=0)[self._round_levels].sum()
            if sent_row_count <= _MAX_MODEL_TRANSFERS_PER_JOB * budgeted_row_count:
                return list(map(RowLevels, orders, ends, strict=True))
            min_update_count *= _THRESHOLD_GROWTH_FACTOR

    def create_rounds(self, job: Job, is_first_job: bool) -> list[Round]:
        """Split `job` into rounds. If it is the first job of the run, begin with warm-up rounds."""
        round_count = len(self._round_levels)
        boundaries = [
            (number / round_count, level) for number, level in enumerate(self._round_levels, 1)
        ]
        if is_first_job and round_count >= _WARMUP_ROUND_COUNT:
            warmup_boundaries = []
            growth_rate = max(_MIN_WARMUP_GROWTH_RATE, 2 / self._worker_count)
            # The shortest round has one chunk per thread.
            end = min_length = self._total_thread_count / len(job.chunk_starts)
            while end + min_length < _WARMUP_ROUND_COUNT / round_count:
                warmup_boundaries.append((end, 1))
                end += max(min(end * growth_rate, 1 / round_count), min_length)
            boundaries[: _WARMUP_ROUND_COUNT - 1] = warmup_boundaries
        rounds, start, step_sizes = [], 0.0, np.zeros(self._max_level + 1, np.float32)
        for end, level in boundaries:
            mean_learning_rate = sum(slice_job(job, (start, end)).learning_rates) / 2
            step_sizes += (
                (end - start) * len(job.chunk_starts) / self._chunk_count * mean_learning_rate
            )
            rounds.append(Round((start, end), level, step_sizes.copy()))
            start, step_sizes[: level + 1] = end, 0
        return rounds

    def count_synchronized_rows(self, sync_round: Round) -> int:
        """Return the number of rows, in all matrices, that are synchronized after `sync_round`."""
        return sum(int(levels.ends[sync_round.level]) for levels in self.row_levels)

    def count_partitions(self, sync_round: Round, dim: int) -> int:
        """Return the number of row ranges after `sync_round`. One worker merges each range."""
        return min(
            1 + self.count_synchronized_rows(sync_round) * dim // _VALUES_PER_PARTITION,
            self._worker_count,
        )


def warn_excess_workers(token_count: int, worker_count: int, epoch_count: int) -> None:
    """Log a warning if the corpus is too small for `worker_count` replicas."""
    max_worker_count = max(2, limit_thread_count(token_count, worker_count, epoch_count))
    if worker_count > max_worker_count:
        logger.warning(
            f"The corpus is small for {worker_count} workers, which may lower the quality. Set "
            f"{format_parameter_name('workers')} to {max_worker_count}, or train on one machine."
        )


def slice_job(job: Job, span: tuple[float, float]) -> Job:
    """Return the part of `job` between two fractions, with interpolated learning rates."""
    start, end = (round(fraction * len(job.chunk_starts)) for fraction in span)
    start_rate, end_rate = (
        job.learning_rates[0] + fraction * (job.learning_rates[1] - job.learning_rates[0])
        for fraction in span
    )
    return Job(job.chunk_starts[start:end].copy(), job.seed, (start_rate, end_rate))
