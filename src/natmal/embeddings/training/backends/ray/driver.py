"""The driver's side of training: submit rounds to the workers, and apply their merged deltas."""

import logging
import math
import threading
from dataclasses import replace

import numpy as np

from natmal.embeddings.training.backends.ray.connection import ObjectRef, ray, wait_for_results
from natmal.embeddings.training.backends.ray.deltas import (
    DeltaPartition,
    apply_partition,
    count_partition_bytes,
)
from natmal.embeddings.training.backends.ray.replica import ReplicaConfig, ReplicaSpec
from natmal.embeddings.training.backends.ray.sharded_corpus import ShardedCorpus
from natmal.embeddings.training.backends.ray.sync_schedule import (
    Round,
    SyncSchedule,
    warn_excess_workers,
)
from natmal.embeddings.training.backends.ray.worker import RoundReport, UpdateLogEntry, WorkerTask
from natmal.embeddings.training.trainer import CHUNK_TOKEN_COUNT, Job, Trainer, check_memory
from natmal.utils.arrays import BoolArray
from natmal.utils.formatting import format_count

logger = logging.getLogger(__name__)

# Copies of the model in memory, including those in Ray's object store.
_DRIVER_COPY_COUNT, _WORKER_COPY_COUNT = 3, 2


class ClusterTrainer(Trainer):
    """A trainer whose jobs each run on all workers and end by synchronizing every row."""

    def __init__(
        self, corpus: ShardedCorpus, config: ReplicaConfig, epoch_count: int, learning_rate: float
    ) -> None:
        self._corpus = corpus
        word_counts, dim, worker_count = corpus.vocabulary.counts, config.dim, len(corpus.workers)
        warn_excess_workers(len(corpus.ids), worker_count, epoch_count)
        update_counts = config.compute_update_counts(word_counts)
        row_counts = list(map(len, update_counts))
        copy_count = _DRIVER_COPY_COUNT + _WORKER_COPY_COUNT * worker_count * corpus.is_local
        check_memory(copy_count * 4 * dim * sum(row_counts), len(word_counts), dim)
        self.inputs, self.outputs = (np.zeros((count, dim), np.float32) for count in row_counts)
        chunk_count = math.ceil(len(corpus.ids) / CHUNK_TOKEN_COUNT)
        thread_count = corpus.thread_count
        self._schedule = SyncSchedule(
            update_counts, chunk_count, epoch_count, worker_count, thread_count
        )
        config = replace(config, text=config.text._replace(ids=np.zeros(0, np.int32)))
        spec = ReplicaSpec(config, word_counts, self._schedule.row_levels, thread_count)
        self._spec_ref = ray.put(spec)
        self.workers, self.chunks_per_job = [self._run_job], self._schedule.chunks_per_job
        self._initial_learning_rate, self._abort_event = learning_rate, threading.Event()
        self._next_round_number = self._completed_round_count = 0
        self._sent_byte_count = self._received_byte_count = 0

    def start_phase(self, frozen: BoolArray | None) -> None:
        """Make the workers continue from `inputs` and `outputs`, without training `frozen` rows."""
        self._frozen_mask = frozen
        self._merged_refs: list[ObjectRef] = []
        # Holding the merged deltas keeps a copy on this node, which survives the loss of another.
        self._pinned_partitions: list[DeltaPartition] = []
        self._next_round_number += 1  # After a gap in the numbers, workers load the snapshot.

    def abort(self) -> None:
        """Stop waiting for the running job."""
        self._abort_event.set()

    def _run_job(self, job: Job) -> tuple[float, int]:
        rounds = self._schedule.create_rounds(
            job, is_first_job=job.learning_rates[0] == self._initial_learning_rate
        )
        task_refs, workers = self._create_tasks(job, rounds), self._corpus.workers
        update_log: list[ObjectRef] = []
        report_refs: list[ObjectRef] = []
        for round_index, sync_round in enumerate(rounds):
            previous_refs = self._merged_refs
            partition_count = self._schedule.count_partitions(sync_round, self.inputs.shape[1])
            worker_results = [
                worker.train_round.options(num_returns=1 + partition_count).remote(
                    task_ref, round_index, partition_count, update_log, *previous_refs
                )
                for worker, task_ref in zip(workers, task_refs, strict=True)
            ]
            round_report_refs, *refs_by_partition = zip(*worker_results, strict=True)
            report_refs += round_report_refs
            self._merged_refs = [
                workers[worker_index % len(workers)].merge_deltas.remote(*partition_refs)
                for worker_index, partition_refs in enumerate(refs_by_partition, round_index)
            ]
            previous_entry_ref = update_log[0] if update_log else None
            update_log = [ray.put(UpdateLogEntry(self._merged_refs, previous_entry_ref))]
            if round_index:  # The driver stays one round behind, so that workers never wait for it.
                self._pinned_partitions += self._apply_merged_deltas(previous_refs)
        self._pinned_partitions = self._apply_merged_deltas(self._merged_refs)
        return self._aggregate_reports(ray.get(report_refs), len(rounds))

    def _aggregate_reports(self, reports: list[RoundReport], round_count: int) -> tuple[float, int]:
        worker_count = len(self._corpus.workers)
        # In the first round of the run, every process is new without having been restarted.
        later_reports = reports if self._completed_round_count else reports[worker_count:]
        if restart_count := sum(report.is_new_process for report in later_reports):
            logger.warning(
                f"Ray restarted {format_count(restart_count, 'worker')}. No training was lost."
            )
        self._next_round_number += round_count
        self._completed_round_count += round_count
        self._sent_byte_count += sum(report.sent_byte_count for report in reports)
        logger.debug(
            f"In {self._completed_round_count} rounds so far, a worker has sent "
            f"{self._sent_byte_count // worker_count} bytes of changes and received "
            f"{self._received_byte_count}."
        )
        loss_sum = sum(report.loss_sum for report in reports)
        return loss_sum, sum(report.prediction_count for report in reports)

    def _create_tasks(self, job: Job, rounds: list[Round]) -> list[ObjectRef]:
        snapshot_ref = ray.put(((self.inputs, self.outputs), self._frozen_mask))
        shared_refs = self._corpus.words_ref, self._spec_ref, snapshot_ref
        task_refs, shard_offset = [], 0
        for shard in self._corpus.shards:
            # A scheduled chunk that spans two shards maps to one chunk in each of them.
            starts = job.chunk_starts - shard_offset // CHUNK_TOKEN_COUNT * CHUNK_TOKEN_COUNT
            shard_starts = starts[(starts >= 0) & (starts < shard.size)]
            shard_job = Job(shard_starts, job.seed + shard_offset, job.learning_rates)
            task = WorkerTask(shard_job, rounds, self._next_round_number, shard, *shared_refs)
            task_refs.append(ray.put(task))
            shard_offset += shard.size
        return task_refs

    def _apply_merged_deltas(self, merged_refs: list[ObjectRef]) -> list[DeltaPartition]:
        """Wait for the merged deltas of one round, add them to the weights, and return them."""
        wait_for_results(merged_refs, self._abort_event.is_set)
        weights = self.inputs, self.outputs
        partitions: list[DeltaPartition] = ray.get(merged_refs)
        for partition in partitions:
            apply_partition(partition, self._schedule.row_levels, weights, weights)
            self._received_byte_count += count_partition_bytes(partition)
        return partitions
