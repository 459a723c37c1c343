import numpy as np
import pytest

from natmal.embeddings.training.backends.ray.sync_schedule import (
    SyncSchedule,
    slice_job,
    warn_excess_workers,
)
from natmal.embeddings.training.trainer import Job


def create_zipf_counts(word_count, token_count):
    frequencies = 1 / np.arange(1, word_count + 1)
    return frequencies * token_count / frequencies.sum()


def create_job(chunk_count):
    return Job(np.arange(chunk_count), 0, (0.05, 0.04))


@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("chunk_count", [1, 7, 100, 4000])
@pytest.mark.parametrize("worker_count", [1, 2, 3, 8, 32])
def test_rounds_cover_all_chunks_rows_and_step_sizes(worker_count, chunk_count, is_first):
    schedule = SyncSchedule([create_zipf_counts(1000, 1e6)], chunk_count, 5, worker_count, 1)
    job = create_job(chunk_count)
    rounds = schedule.create_rounds(job, is_first)
    starts = np.concatenate([slice_job(job, sync_round.span).chunk_starts for sync_round in rounds])
    assert starts.tolist() == list(range(chunk_count))
    assert schedule.row_levels[0].ends[rounds[-1].level] == 1000
    for level in range(rounds[-1].level + 1):
        step_sizes = [
            sync_round.accumulated_step_sizes[level]
            for sync_round in rounds
            if sync_round.level >= level
        ]
        assert sum(step_sizes) == pytest.approx(0.045, rel=1e-4)


def test_sync_count_increases_with_update_count():
    update_counts = np.random.default_rng(0).permutation(create_zipf_counts(50_000, 1e7))
    schedule = SyncSchedule([update_counts], 4000, 5, 8, 1)
    [(rows, ends)], sync_counts = schedule.row_levels, np.zeros(len(update_counts))
    rounds = schedule.create_rounds(create_job(4000), False)
    for sync_round in rounds:
        sync_counts[rows[: ends[sync_round.level]]] += 1
    sorted_counts = sync_counts[np.argsort(update_counts)]
    assert (np.diff(sorted_counts) >= 0).all()
    assert (sorted_counts[0], sorted_counts[-1]) == (1, len(rounds))


def test_first_job_starts_with_short_rounds():
    schedule = SyncSchedule([create_zipf_counts(1000, 1e7)], 4000, 5, 8, 1)
    warmup_length, regular_length = (
        schedule.create_rounds(create_job(4000), is_first)[0].span[1] for is_first in (True, False)
    )
    assert warmup_length < regular_length / 4


def test_traffic_per_job_is_bounded_on_large_corpus():
    schedule = SyncSchedule([create_zipf_counts(2_000_000, 1e10)] * 2, 2_500_000, 5, 32, 16)
    rounds = schedule.create_rounds(create_job(schedule.chunks_per_job), False)
    assert sum(map(schedule.count_synchronized_rows, rounds)) <= 3 * 4_000_000


@pytest.mark.parametrize(
    ("token_count", "worker_count", "expects_warning"),
    [(200_000, 32, True), (200_000, 2, False), (17_000_000, 8, False)],
)
def test_warn_excess_workers_logs_only_for_small_corpus(
    caplog, token_count, worker_count, expects_warning
):
    warn_excess_workers(token_count, worker_count, epoch_count=5)
    assert ("(--workers) to 2" in caplog.text) == expects_warning
