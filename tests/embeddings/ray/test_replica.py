"""The rule for merging deltas, with all replicas in one process."""

from functools import cache

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

from natmal.embeddings.training.backends.ray.deltas import merge_partitions
from natmal.embeddings.training.backends.ray.replica import Replica, ReplicaConfig, ReplicaSpec
from natmal.embeddings.training.backends.ray.sync_schedule import SyncSchedule, slice_job
from natmal.embeddings.training.losses import HierarchicalSoftmax, NegativeSampling
from natmal.embeddings.training.trainer import CHUNK_TOKEN_COUNT, Job
from natmal.embeddings.word2vec import initialize_weights
from natmal.kernels.context_windows import create_chunked_corpus

TOPIC_COUNT, WORD_COUNT, DIM = 8, 400, 20
LINE_COUNT = 24_000


@pytest.fixture(autouse=True)
def single_blas_thread():
    """On a loaded machine, BLAS threads wait for each other in every small eigendecomposition."""
    with threadpool_limits(1):
        yield


def create_lines():
    """Return lines sorted by topic. Word w has topic w % 8, and a third of the tokens are mixed."""
    rng = np.random.default_rng(0)
    ranks = rng.zipf(1.3, (LINE_COUNT, 12)) % (WORD_COUNT // TOPIC_COUNT)
    topics = np.arange(LINE_COUNT)[:, None] * TOPIC_COUNT // LINE_COUNT
    topics = np.where(rng.random(ranks.shape) < 1 / 3, ranks % TOPIC_COUNT, topics)
    token_ids = ranks * TOPIC_COUNT + topics
    return np.pad(token_ids, [(0, 0), (0, 1)], constant_values=-1).astype(np.int32)


def count_words(token_ids):
    return np.bincount(token_ids[token_ids >= 0], minlength=WORD_COUNT)


def create_replicas(shards, cbow=False, hierarchical=False, thread_count=1):
    counts = count_words(np.concatenate(shards))
    frequencies = counts / counts.sum()
    if hierarchical:
        loss = HierarchicalSoftmax(frequencies)
    else:
        loss = NegativeSampling(frequencies, counts, 5, 0.75)
    text = create_chunked_corpus(
        np.zeros(0, np.int32), 0, np.ones(WORD_COUNT), CHUNK_TOKEN_COUNT, 5, False
    )
    config = ReplicaConfig(text, loss, None, DIM, cbow, True)
    update_counts = config.compute_update_counts(counts)
    schedule = SyncSchedule(
        update_counts, sum(map(len, shards)) // CHUNK_TOKEN_COUNT, 5, len(shards), thread_count
    )
    initial_weights = [np.zeros((len(rows), DIM), np.float32) for rows in update_counts]
    initialize_weights(initial_weights[0], np.random.default_rng(1))
    spec = ReplicaSpec(config, counts, schedule.row_levels, thread_count)
    replicas = [Replica(spec, shard, count_words(shard)) for shard in shards]
    for replica in replicas:
        replica.load_weights(initial_weights, None)
    return replicas, schedule


def compute_final_loss(shards, **options):
    """Train for five epochs, and return the mean loss of the merged model on all shards."""
    (replicas, schedule), rng = create_replicas(shards, **options), np.random.default_rng(2)
    for epoch in range(5):
        rates = 0.025 * (1 - epoch / 5), 0.025 * (1 - (epoch + 1) / 5)
        jobs = [
            Job(rng.permutation(np.arange(0, len(shard), CHUNK_TOKEN_COUNT)), epoch, rates)
            for shard in shards
        ]
        combined_job = jobs[0]._replace(
            chunk_starts=np.concatenate([job.chunk_starts for job in jobs])
        )
        for sync_round in schedule.create_rounds(combined_job, epoch == 0):
            for replica, job in zip(replicas, jobs, strict=True):
                replica.run_job(slice_job(job, sync_round.span))
            deltas = [replica.compute_deltas(sync_round, 2) for replica in replicas]
            merged_partitions = list(map(merge_partitions, zip(*deltas, strict=True)))
            for replica in replicas:
                replica.apply_deltas(merged_partitions)
    results = [
        replica.run_job(job._replace(learning_rates=(0.0, 0.0)))
        for replica, job in zip(replicas, jobs, strict=True)
    ]
    return np.divide(*np.sum(results, axis=0))


def split_interleaved(lines):
    return [lines[index::8].ravel() for index in range(8)]


def split_unequally(lines):
    shuffled_lines = np.random.default_rng(0).permutation(lines)
    return [shard.ravel() for shard in np.split(shuffled_lines, range(600, 4800, 600))]


def split_by_files(lines):
    """Return the least mixed shards that sharding allows: four files, so half of the topics."""
    files = np.split(lines, 32)
    return [
        np.concatenate([files[(4 * i + 9 * j) % 32] for j in range(4)]).ravel() for i in range(8)
    ]


@cache
def compute_single_replica_loss(**options):
    shard = np.random.default_rng(0).permutation(create_lines()).ravel()
    return compute_final_loss([shard], **options)


@pytest.mark.parametrize(
    ("split_lines", "max_loss_ratio"),
    [(split_interleaved, 1.04), (split_unequally, 1.04), (split_by_files, 1.07)],
)
@pytest.mark.parametrize("options", [{}, {"cbow": True}, {"hierarchical": True}], ids=str)
def test_eight_replicas_approach_single_replica_loss(options, split_lines, max_loss_ratio):
    loss = compute_final_loss(split_lines(create_lines()), **options)
    assert loss < max_loss_ratio * compute_single_replica_loss(**options)


def test_undamped_deltas_increase_loss(monkeypatch):
    monkeypatch.setattr("natmal.embeddings.training.backends.ray.replica._SIGMOID_SLOPE", 0)
    loss = compute_final_loss(split_interleaved(create_lines()))
    assert not loss < 1.5 * compute_single_replica_loss()  # The loss may be NaN.


def test_multithreaded_replicas_are_deterministic():
    shards = [create_lines()[index::2].ravel() for index in range(2)]
    first_loss, second_loss = (compute_final_loss(shards, thread_count=2) for _ in range(2))
    assert first_loss == second_loss < 1.04 * compute_single_replica_loss()


def test_compute_deltas_omits_unchanged_rows():
    shard = np.array([3, 5, -1, *[-1] * CHUNK_TOKEN_COUNT, *range(WORD_COUNT), -1], np.int32)
    [replica], schedule = create_replicas([shard])
    job = Job(np.array([0]), 0, (0.05, 0.05))
    for _ in range(2):  # The output weights start at zero, so the first step changes no input row.
        replica.run_job(job)
    [(input_deltas, output_deltas)] = replica.compute_deltas(
        schedule.create_rounds(job, True)[-1], 1
    )
    assert sorted(schedule.row_levels[0].rows[input_deltas.changed_mask]) == [3, 5]
    assert len(input_deltas.values) == 2
    assert 2 < len(output_deltas.values) <= 12
