"""The Ray actor that reads one shard and trains one replica.

The arguments of each call determine its result, and the actor's state is only a cache. Ray can
therefore restart the actor and retry a call: it reads its shard again and replays the current job.
"""

import copy
import hashlib
import logging
import socket
import sys
import warnings
from collections.abc import Sequence
from functools import cached_property
from importlib.resources import files
from logging.handlers import BufferingHandler
from pathlib import Path
from typing import NamedTuple

import numpy as np

from natmal.embeddings.training.backends.ray.connection import ObjectRef, ray
from natmal.embeddings.training.backends.ray.deltas import (
    DeltaPartition,
    count_partition_bytes,
    merge_partitions,
)
from natmal.embeddings.training.backends.ray.replica import Replica
from natmal.embeddings.training.backends.ray.sync_schedule import Round, slice_job
from natmal.embeddings.training.trainer import Job
from natmal.errors import InputError, MissingExtraError, NatmalWarning, TrainingError
from natmal.text.config import CorpusParameters
from natmal.text.corpus_encoder import EncodedCorpus, encode_corpus
from natmal.text.interner import Spans
from natmal.text.sharding import FilePartition, ShardReader
from natmal.text.tokenizer import Tokenizer
from natmal.text.vocabulary_builder import renumber_ids
from natmal.utils.arrays import Int32Array, Int64Array


class ShardCounts(NamedTuple):
    """The distinct tokens of a shard, their counts, and the messages from reading it."""

    tokens: Spans
    counts: Int64Array
    log_messages: list[str]
    warning_messages: list[str]


class ShardSummary(NamedTuple):
    """The length and SHA-256 digest of a shard's token ids. Checkpoints hash them in this order."""

    size: int
    digest: str


class WorkerTask(NamedTuple):
    """One worker's part of a job."""

    job: Job
    rounds: list[Round]
    first_round_number: int  # Counted over the whole run.
    shard_summary: ShardSummary
    words_ref: ObjectRef
    spec_ref: ObjectRef
    snapshot_ref: ObjectRef  # The weights at the start of the job, and the mask of frozen rows.


class UpdateLogEntry(NamedTuple):
    """A node in the linked list of a job's merged deltas, from the latest round to the first."""

    partition_refs: list[ObjectRef]
    previous_ref: ObjectRef | None


class RoundReport(NamedTuple):
    """One worker's statistics for one round."""

    loss_sum: float
    prediction_count: int
    sent_byte_count: int
    is_new_process: bool  # Whether this was the first round since the actor started or restarted.


def compute_source_digest() -> str:
    """Hash natmal's source. Two versions might accept the same messages but train differently."""
    paths = sorted(Path(str(files("natmal"))).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


class Worker:
    """The state of one actor: its shard as token ids, and its replica."""

    def __init__(
        self,
        shard: Sequence[FilePartition],
        reader_parameters: CorpusParameters,
        tokenizer: Tokenizer,
        thread_count: int,
    ) -> None:
        self._shard, self._reader_parameters = shard, reader_parameters
        self._tokenizer, self._thread_count = tokenizer, thread_count
        self._indexed_shard: tuple[Int32Array, Int64Array, ShardSummary] | None = None
        self._replica: Replica | None = None
        self._next_round_number = -1

    def get_source_digest(self) -> str:
        """Return the digest of natmal's source on this node."""
        return compute_source_digest()

    def count_tokens(self) -> ShardCounts:
        """Read the shard, and capture the log messages and warnings for the driver."""
        package_logger, handler = logging.getLogger("natmal"), BufferingHandler(sys.maxsize)
        package_logger.setLevel(logging.INFO)
        package_logger.addHandler(handler)
        with warnings.catch_warnings(record=True, action="always") as caught_warnings:
            encoded = self._encoded_shard
        package_logger.removeHandler(handler)
        token_ids = np.flatnonzero(encoded.counts)
        return ShardCounts(
            encoded.interner.get_spans(token_ids),
            encoded.counts[token_ids],
            [record.getMessage() for record in handler.buffer],
            [str(record.message) for record in caught_warnings if record.category is NatmalWarning],
        )

    def set_vocabulary(self, words: list[str]) -> ShardSummary:
        """Convert the shard's tokens to indices into `words`."""
        return self._index_shard(words)[2]

    def train_round(
        self,
        task: WorkerTask,
        round_index: int,
        partition_count: int,
        update_log: list[ObjectRef],
        *merged_partitions: DeltaPartition,
    ) -> tuple[RoundReport | DeltaPartition, ...]:
        """Apply the previous round's merged deltas, train one round, and return the new deltas.

        `update_log` holds the latest `UpdateLogEntry`, if any. It is a list so that Ray does not
        fetch the entry, which only a restarted worker needs.
        """
        is_new_process = self._replica is None
        round_number, sync_round = task.first_round_number + round_index, task.rounds[round_index]
        if self._replica is not None and self._next_round_number == round_number:
            replica = self._replica
            replica.apply_deltas(merged_partitions)
        else:
            replica = self._replay_updates(task, *update_log)
        self._next_round_number = -1
        loss_sum, prediction_count = replica.run_job(slice_job(task.job, sync_round.span))
        partitions = replica.compute_deltas(sync_round, partition_count)
        self._next_round_number = round_number + 1
        byte_count = sum(map(count_partition_bytes, partitions))
        return RoundReport(loss_sum, prediction_count, byte_count, is_new_process), *partitions

    def merge_deltas(self, *partitions: DeltaPartition) -> DeltaPartition:
        """Sum all workers' deltas of one row range."""
        return merge_partitions(partitions)

    @cached_property
    def _encoded_shard(self) -> EncodedCorpus:
        source = ShardReader(self._shard, self._reader_parameters)
        try:
            return encode_corpus(source, self._tokenizer, self._thread_count)
        except MissingExtraError as error:
            raise TrainingError(f"On {socket.gethostname()}: {error}") from None
        except InputError as error:  # The file may be missing or different on this node only.
            raise InputError(f"On {socket.gethostname()}: {error}") from None

    def _index_shard(self, words: list[str]) -> tuple[Int32Array, Int64Array, ShardSummary]:
        """Return the shard as indices into `words`, the count of each word, and a summary."""
        if self._indexed_shard is None:
            encoded = self._encoded_shard
            del self._encoded_shard
            local_ids = encoded.interner.add_tokens(words)
            padding = len(encoded.interner) - len(encoded.counts)
            encoded.counts = np.pad(encoded.counts, (0, padding))
            word_ids = np.arange(len(words))
            token_ids = renumber_ids(
                encoded, local_ids, word_ids, -1, self._thread_count
            ).memory_map()
            summary = ShardSummary(len(token_ids), hashlib.sha256(token_ids.data).hexdigest())
            self._indexed_shard = token_ids, encoded.counts[local_ids], summary
        return self._indexed_shard

    def _replay_updates(self, task: WorkerTask, entry_ref: ObjectRef | None = None) -> Replica:
        """Load the weights from the start of the job, and repeat the rounds in the update log."""
        if self._replica is None:
            token_ids, word_counts, summary = self._index_shard(ray.get(task.words_ref))
            if summary != task.shard_summary:
                raise InputError(
                    "A restarted worker read different tokens from its shard. The corpus must not "
                    "change during a run, and the tokenizer must be deterministic."
                )
            # Ray returns read-only arrays, for which Numba would compile the kernels again.
            self._replica = Replica(copy.deepcopy(ray.get(task.spec_ref)), token_ids, word_counts)
        self._replica.load_weights(*ray.get(task.snapshot_ref))
        history: list[list[ObjectRef]] = []
        while entry_ref is not None:
            partition_refs, entry_ref = ray.get(entry_ref)
            history.insert(0, partition_refs)
        for sync_round, partition_refs in zip(task.rounds, history, strict=False):
            self._replica.run_job(slice_job(task.job, sync_round.span))
            self._replica.apply_deltas(ray.get(partition_refs))
        return self._replica
