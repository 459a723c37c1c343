"""Train GloVe tile by tile. Threads never share a row, so their number changes no result."""

import math
import threading
from collections.abc import Callable, Mapping
from functools import partial
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from natmal.embeddings.training.epoch_runner import Epoch, StepResults, StopPredicate
from natmal.io.array_store import ArrayHandle, SpillableArrayStore
from natmal.kernels.glove import PAIR_DTYPE, partition_pairs, train_tile
from natmal.kernels.memory_layout import CACHE_LINE_FLOATS, aligned_zeros, get_padded_width
from natmal.kernels.simd import get_native_lanes
from natmal.utils.arrays import Float32Array
from natmal.utils.parallel import run_jobs

type BlockPair = tuple[int, int]


class GloveConfig(NamedTuple):
    """The hyperparameters of a GloVe run, with every default resolved."""

    dim: int
    epoch_count: int
    learning_rate: float  # In the first epoch. It decays linearly.
    objective_table: Float32Array
    thread_count: int


class TileRow(NamedTuple):
    """The pairs of one block's words. Those with block b are `pairs[offsets[b]:offsets[b + 1]]`."""

    pairs: ArrayHandle
    offsets: list[int]


def create_tile_row(
    stripe: csr_array, block_count: int, seed: int, store: SpillableArrayStore
) -> TileRow:
    """Group the pairs of `stripe` by context block, shuffle them, and put them in `store`."""
    pairs, offsets = np.empty(stripe.nnz, PAIR_DTYPE), np.zeros(block_count + 2, np.int64)
    partition_pairs(
        stripe.data.view(np.uint32), stripe.indices, stripe.indptr, seed, pairs, offsets
    )
    return TileRow(store.put(pairs), offsets[:-1].tolist())


def schedule_block_pairs(block_count: int, rng: np.random.Generator) -> list[BlockPair]:
    """List each pair of blocks once, self-pairs included, in rounds that use a block once."""
    blocks = rng.permutation(block_count).tolist()
    return [
        (blocks[first], blocks[second])
        for round_index in rng.permutation(block_count).tolist()
        for first in range(block_count)
        if first <= (second := (round_index - first) % block_count)
    ]


class TileTrainer:
    """`vectors` and `scalars` have the layout of `train_tile`, and are the whole training state."""

    def __init__(
        self,
        tiles: list[TileRow],
        word_count: int,
        config: GloveConfig,
        rng: np.random.Generator,
        advance_progress: Callable[[float], None],
    ) -> None:
        self._tiles, self._word_count, self._config, self._rng = tiles, word_count, config, rng
        self._advance_progress, self._lanes = advance_progress, get_native_lanes()
        shape = (len(tiles), math.ceil(word_count / len(tiles)), 2, get_padded_width(config.dim))
        self.vectors = aligned_zeros(math.prod(shape)).reshape(shape)
        for block in self.vectors[..., : config.dim]:
            block[:] = (rng.random(block.shape, np.float32) - 0.5) / config.dim
        self.scalars = np.tile(np.array([0, 1], np.float32), math.prod(shape[:3]))

    def plan_epoch(self, epoch: int) -> Epoch:
        block_pairs = schedule_block_pairs(len(self._tiles), self._rng)
        learning_rate = self._config.learning_rate * (1 - epoch / self._config.epoch_count)
        return Epoch(len(block_pairs), partial(self._train_tiles, block_pairs, learning_rate))

    def get_state_dict(self) -> dict[str, Float32Array]:
        return {"vectors": self.vectors[..., : self._config.dim], "scalars": self.scalars}

    def load_state_dict(self, state: Mapping[str, Float32Array]) -> None:
        for name, array in self.get_state_dict().items():
            array[:] = state[name]

    def compute_word_vectors(self) -> Float32Array:
        """Return each word's vector plus its context vector, as in the paper."""
        matrix = np.empty((self._word_count, self._config.dim), np.float32)
        for index, block in enumerate(self.vectors[..., : self._config.dim]):
            rows = matrix[index :: len(self._tiles)]
            block[: len(rows)].sum(axis=1, out=rows)
        return matrix

    def _train_tiles(
        self,
        block_pairs: list[BlockPair],
        learning_rate: float,
        first_step: int,
        should_stop: StopPredicate,
    ) -> StepResults:
        """Train from `first_step`. The loss sums are weighted squared errors and their weights."""
        config, jobs = self._config, _build_job_dependencies(block_pairs[first_step:])
        model = self.vectors, self.scalars, config.objective_table, config.dim, learning_rate

        def run_job(scratch: Float32Array, job: _TileJob) -> list[tuple[float, float]]:
            for event in job.dependencies:  # Jobs start in order, so these are running or finished.
                event.wait()
            loss_sums = []
            try:
                for blocks in dict.fromkeys([job.block_pair, job.block_pair[::-1]]):
                    pairs, offsets = self._tiles[blocks[0]]
                    tile = pairs[offsets[blocks[1]] : offsets[blocks[1] + 1]]
                    loss_sums.append(train_tile(tile, blocks, *model, scratch, self._lanes))
                    self._advance_progress(len(tile))
            finally:
                job.finished.set()
            return loss_sums

        def abort_jobs() -> None:
            for job in jobs:
                job.finished.set()

        scratch_buffers = [aligned_zeros(CACHE_LINE_FLOATS) for _ in range(config.thread_count)]
        results = run_jobs(run_job, scratch_buffers, jobs, abort_jobs, should_stop)
        return StepResults(len(results), list(chain.from_iterable(results)))


class _TileJob(NamedTuple):
    block_pair: BlockPair
    dependencies: list[threading.Event]
    finished: threading.Event


def _build_job_dependencies(block_pairs: list[BlockPair]) -> list[_TileJob]:
    """Make each job wait for the previous job of each of its blocks, not for a whole round."""
    jobs: list[_TileJob] = []
    last_events: dict[int, threading.Event] = {}
    for block_pair in block_pairs:
        dependencies = [last_events[block] for block in block_pair if block in last_events]
        jobs.append(_TileJob(block_pair, dependencies, threading.Event()))
        last_events.update(dict.fromkeys(block_pair, jobs[-1].finished))
    return jobs
