"""The CPU backend: lays out the weights and each thread's buffers for the word2vec kernel."""

import math
from functools import cached_property, partial

import numpy as np

from natmal.embeddings.training.backends.sync_levels import compute_sync_levels
from natmal.embeddings.training.losses import HierarchicalSoftmax, Loss, NegativeSampling
from natmal.embeddings.training.trainer import (
    CHUNKS_PER_JOB,
    Job,
    JobFunction,
    Trainer,
    check_memory,
)
from natmal.kernels.context_windows import (
    ChunkedCorpus,
    allocate_windows,
    estimate_chunk_costs,
    estimate_context_size,
    get_windows_capacity,
)
from natmal.kernels.deterministic_merge import Replica, create_replicas
from natmal.kernels.memory_layout import aligned_zeros, get_padded_width
from natmal.kernels.row_cache import RowLayout, RowRemapping
from natmal.kernels.sgd_step import TILE_SIZE, Workspace, get_scratch_size
from natmal.kernels.simd import get_native_lanes
from natmal.kernels.subword_buffer import RingBuffer, SubwordComposition
from natmal.kernels.targets import NEGATIVE_STRIDE, NegativeSampler
from natmal.kernels.word2vec import Worker, train_job
from natmal.utils.arrays import BoolArray, Float64Array, Int64Array
from natmal.utils.parallel import map_jobs
from natmal.utils.resources import count_usable_cores

_CBOW_ROW_COUNT = 6  # As in `Worker`.
_MAX_CACHED_ROW_COUNT = 2048
# Over all replicas. With few replicas, a conflicting row costs more than a cached one.
_MAX_CACHED_COPY_COUNT = 32768
_MIN_CACHED_ROW_UPDATES = 4  # Per job.
# Words share their n-grams, so more fastText replicas than this must synchronize more often.
_MAX_UNSPLIT_REPLICA_COUNT, _MAX_SPLIT_COUNT = 4, 8
# The most pairs, over all threads, that a row may be trained on before it is merged.
_MAX_STALE_PAIR_COUNT = 100


class SimdTrainer(Trainer):
    """One array holds the inputs, the outputs, and then each thread's local rows.

    `update_rates` are each word's expected updates per token id. Threads update shared rows without
    locks (Hogwild). If the run is `reproducible` or rows are frozen, they train as replicas.
    """

    def __init__(
        self,
        text: ChunkedCorpus,
        update_rates: Float64Array,
        loss: Loss,
        composition: SubwordComposition | None,
        *,
        dim: int,
        cbow: bool,
        thread_count: int,
        reproducible: bool = False,
    ) -> None:
        self._is_deterministic, self._split_count = reproducible and thread_count > 1, 1
        if self._is_deterministic and composition is not None:
            exponent = ((thread_count - 1) // _MAX_UNSPLIT_REPLICA_COUNT).bit_length()
            self._split_count = min(1 << exponent, _MAX_SPLIT_COUNT)
            text = text._replace(chunk_size=text.chunk_size // self._split_count)
        self._text, self._loss, self._composition, self._cbow = text, loss, composition, cbow
        self._width = width = get_padded_width(dim)
        self._abort_flag = np.zeros(1, np.int64)
        input_rates = compute_input_update_rates(update_rates, composition)
        cache_size = max(
            _MAX_CACHED_ROW_COUNT, self._is_deterministic * _MAX_CACHED_COPY_COUNT // thread_count
        )
        self._row_caches = [
            _plan_row_cache(
                rates[:cache_size] * text.chunk_size,
                estimate_context_size(text),
                thread_count,
                width,
            )
            for rates in (input_rates, loss.output_update_rates * update_rates.sum())
        ]
        self._slot_count = 0
        if composition is not None:
            self._slot_count = min(2 * text.window + 2, get_windows_capacity(text))
        cached_count = sum(cache.hot_row_count for cache in self._row_caches)
        self._buffer_row_count = 2 * (cached_count + self._slot_count) + _CBOW_ROW_COUNT
        shared_count = len(input_rates) + len(loss.output_update_rates)
        # Most of the rows that are reserved for conflicts are never touched.
        local_count = self._buffer_row_count + 2 * self._count_max_chunk_rows()
        row_count = shared_count + thread_count * local_count
        check_memory(4 * width * row_count, len(update_rates), dim)

        self._weights = aligned_zeros(width * row_count)
        shared_rows = self._weights.reshape(-1, width)[:shared_count, :dim]
        self.inputs, self.outputs = shared_rows[: len(input_rates)], shared_rows[len(input_rates) :]
        self._thread_offsets = shared_count + local_count * np.arange(thread_count)
        self.start_phase(None)

    def start_phase(self, frozen: BoolArray | None) -> None:
        thread_offsets = self._thread_offsets.tolist()
        if frozen is None and not self._is_deterministic:
            self.workers = [self._create_worker(offset, None) for offset in thread_offsets]
            self.chunks_per_job = CHUNKS_PER_JOB
            return
        cached_mask = np.zeros(len(self.inputs) + len(self.outputs), bool)
        for first_row, cache in zip([0, len(self.inputs)], self._row_caches, strict=True):
            cached_mask[first_row : first_row + cache.hot_row_count] = True
        replicas = create_replicas(
            self._thread_offsets + self._buffer_row_count,
            self._count_max_chunk_rows(),
            cached_mask,
            np.zeros(0, bool) if frozen is None else frozen,
            self._abort_flag,
            count_usable_cores(),
        )
        workers = list(map(self._create_worker, thread_offsets, replicas, strict=True))
        self.workers = [partial(self._train_in_rounds, workers, self._chunk_costs)]
        self.chunks_per_job = CHUNKS_PER_JOB * len(workers)

    def abort(self) -> None:
        self._abort_flag[0] = 1

    @cached_property
    def _chunk_costs(self) -> Int64Array:
        """The cost of each chunk, and then of an empty one. It takes a pass over the corpus."""
        costs = np.zeros(-(-len(self._text.ids) // self._text.chunk_size) + 1, np.int64)
        estimate_chunk_costs(self._text, costs)
        return costs

    def _train_in_rounds(
        self, workers: list[JobFunction], chunk_costs: Int64Array, job: Job
    ) -> tuple[float, int]:
        """Assign chunks to `workers`. A round's chunks have similar costs, to minimize waiting."""
        id_count, chunk_size = len(self._text.ids), self._text.chunk_size
        worker_count = len(workers)
        starts = (job.chunk_starts + chunk_size * np.arange(self._split_count)[:, None]).ravel()
        starts = starts[starts < id_count]
        starts = np.append(starts, np.full(-len(starts) % worker_count, id_count))
        costs = chunk_costs[-(-starts // chunk_size)]
        rounds = costs.argsort(kind="stable").reshape(-1, worker_count)
        rounds.sort()
        worker_starts = starts[rounds[rounds[:, 0].argsort()]].T.copy()
        results = map_jobs(
            lambda index: workers[index](job._replace(chunk_starts=worker_starts[index])),
            range(worker_count),
            worker_count,
            self.abort,
        )
        return sum(loss for loss, _ in results), sum(count for _, count in results)

    def _count_max_chunk_rows(self) -> int:
        """Return an upper bound on the number of rows that one chunk accesses."""
        token_count, loss = min(get_windows_capacity(self._text), len(self._text.ids)), self._loss
        input_sizes: Int64Array = np.ones(token_count, np.int64)
        output_sizes = input_sizes
        if self._composition is not None:
            input_sizes = np.diff(self._composition.starts)
        if isinstance(loss, HierarchicalSoftmax):
            output_sizes = loss.tree.depths
        row_counts = (np.sort(sizes)[-token_count:].sum() for sizes in (input_sizes, output_sizes))
        return sum(map(int, row_counts)) + self._count_negative_draws()

    def _count_negative_draws(self) -> int:
        if not isinstance(self._loss, NegativeSampling):
            return 0
        return (
            get_windows_capacity(self._text)
            + (self._loss.negative_count + TILE_SIZE) * NEGATIVE_STRIDE
        )

    def _create_worker(self, first_local_row: int, replica: Replica | None) -> JobFunction:
        """Create a function that trains with the thread-local rows from `first_local_row`."""
        text, loss, width = self._text, self._loss, self._width
        inputs, outputs = self._row_caches
        inputs = inputs._replace(private_offset=first_local_row * width)
        outputs = outputs._replace(
            shared_offset=len(self.inputs) * width,
            private_offset=(first_local_row + 2 * inputs.hot_row_count) * width,
        )
        if replica is not None:
            remapping = RowRemapping(0, replica.direct_bitset, replica.shifts)
            inputs = inputs._replace(remapping=remapping)
            outputs = outputs._replace(remapping=remapping._replace(first_row=len(self.inputs)))
        cbow_offset = outputs.private_offset + 2 * outputs.hot_row_count * width
        worker = Worker(
            Workspace(
                self._weights, aligned_zeros(get_scratch_size(width)), width, get_native_lanes()
            ),
            inputs,
            outputs,
            allocate_windows(text),
            np.zeros(get_windows_capacity(text), np.int64),
            self._cbow,
            cbow_offset,
            cbow_offset + width * np.array([4, 5]),
            self._abort_flag,
        )
        sampler = None
        if isinstance(loss, NegativeSampling):
            draws = np.zeros(self._count_negative_draws(), np.int64)
            sampler = NegativeSampler(loss.alias_table, loss.negative_count, draws)
        tree = loss.tree if isinstance(loss, HierarchicalSoftmax) else None
        ring_buffer = None
        if self._composition is not None:
            ring_offset = cbow_offset + _CBOW_ROW_COUNT * width
            reference_counts = np.zeros(len(self.inputs), np.int32)
            ring_buffer = RingBuffer(
                self._composition, ring_offset, self._slot_count, reference_counts
            )

        def run_job(job: Job) -> tuple[float, int]:
            return train_job(text, *job, worker, sampler, tree, ring_buffer, replica)

        return run_job


def compute_input_update_rates(
    word_rates: Float64Array, composition: SubwordComposition | None
) -> Float64Array:
    """Convert the update rates of words to those of input rows."""
    if composition is None:
        return word_rates
    offsets, rows, _ = composition
    return np.asarray(np.bincount(rows, word_rates.repeat(np.diff(offsets))), np.float64)


def _plan_row_cache(
    updates_per_chunk: Float64Array, context_size: float, thread_count: int, width: int
) -> RowLayout:
    """Select the rows that get thread-local copies, and how often each is merged."""
    # The cached rows and those due for a merge are always a prefix, so rates must not increase.
    rates = np.maximum.accumulate(updates_per_chunk[::-1])[::-1]
    rates = rates[(rates * CHUNKS_PER_JOB >= _MIN_CACHED_ROW_UPDATES) & (thread_count > 1)]
    # Level k is every 2**k chunks. A row belongs to it if twice that period exceeds the limit.
    min_pair_count = math.nextafter(_MAX_STALE_PAIR_COUNT / 2, math.inf)
    pairs_per_chunk = thread_count * context_size * rates
    due_counts = compute_sync_levels(pairs_per_chunk, min_pair_count, CHUNKS_PER_JOB.bit_length())
    return RowLayout(0, 0, len(rates), width, due_counts)
