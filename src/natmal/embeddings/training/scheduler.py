"""The order of the chunks and the learning rate of each job."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from natmal.embeddings.training.epoch_runner import Epoch, EpochRunner, StepResults, StopPredicate
from natmal.embeddings.training.trainer import (
    CHUNK_TOKEN_COUNT,
    Job,
    JobFunction,
    Trainer,
    Weights,
    create_divergence_error,
)
from natmal.errors import TrainingError
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import BoolArray, Float32Array, Int64Array
from natmal.utils.parallel import run_jobs
from natmal.utils.progress import show_progress

_MIN_CHUNKS_PER_THREAD = 16  # In one epoch.
_MIN_ROUND_COUNT = 1000  # In a whole run on more than two threads. It takes about a second.
# Multiples of an untrained model's loss, for any single job and for the last epoch.
_MAX_JOB_LOSS_RATIO, _MAX_FINAL_LOSS_RATIO = 3, 1.25


def limit_thread_count(id_count: int, thread_count: int, epoch_count: float = math.inf) -> int:
    """Limit `thread_count`: in a short run, threads would all learn from untrained weights."""
    chunk_count = id_count / CHUNK_TOKEN_COUNT
    limit = min(
        chunk_count / _MIN_CHUNKS_PER_THREAD, max(2, chunk_count * epoch_count / _MIN_ROUND_COUNT)
    )
    return max(1, min(thread_count, int(limit)))


@dataclass(eq=False)
class Phase:
    """Epochs over which the learning rate decays linearly to 0."""

    epoch_count: int
    frozen_mask: BoolArray | None = None


@dataclass
class TrainingScheduler:
    """Trains `phases` in order. Only the epochs of the last phase are reported."""

    trainer: Trainer
    id_count: int
    phases: list[Phase]
    learning_rate: float
    initial_loss: float
    rng: np.random.Generator

    def run(
        self, runner: EpochRunner, token_count: int, on_epoch: Callable[[float, int], None]
    ) -> None:
        """Call `on_epoch(loss, epoch_count)`. The progress bar counts `token_count` per epoch."""
        epoch_count = sum(phase.epoch_count for phase in self.phases)
        self._current_phase: Phase | None = None
        last_mean_loss, total_prediction_count = self.initial_loss, 0.0

        def finish_epoch(epoch: int, loss: float, prediction_count: float) -> None:
            nonlocal last_mean_loss, total_prediction_count
            total_prediction_count += prediction_count
            if prediction_count:  # Subsampling can empty one epoch of a tiny corpus by chance.
                last_mean_loss = loss / prediction_count
            if epoch + 1 == epoch_count:
                if not total_prediction_count:
                    raise TrainingError(
                        "No line has two words left after subsampling. Raise "
                        f"{format_parameter_name('sample')}, or set it to 0."
                    )
                self._check_loss(loss, prediction_count, _MAX_FINAL_LOSS_RATIO)
            if (phase := self._locate_epoch(epoch)[0]) is self.phases[-1]:
                on_epoch(last_mean_loss, phase.epoch_count)

        total_token_count = epoch_count * token_count * runner.remaining_fraction
        with show_progress("Training", total_token_count, "words") as advance:
            tokens_per_id = token_count / self.id_count
            self._advance_progress: Callable[[int], None] = lambda count: advance(
                count * tokens_per_id
            )
            runner.run(self, epoch_count, finish_epoch)

    def plan_epoch(self, epoch: int) -> Epoch:
        chunk_starts = self.rng.permutation(np.arange(0, self.id_count, CHUNK_TOKEN_COUNT))
        seed = int(self.rng.integers(1 << 62))
        train = partial(self._train_chunks, *self._locate_epoch(epoch), chunk_starts, seed)
        return Epoch(len(chunk_starts), train)

    def get_state_dict(self) -> dict[str, Float32Array]:
        weights = self.trainer.get_weights()
        return {"inputs": weights.inputs, "outputs": weights.outputs}

    def load_state_dict(self, state: Mapping[str, Float32Array]) -> None:
        self.trainer.set_weights(Weights(state["inputs"], state["outputs"]))

    def _locate_epoch(self, epoch: int) -> tuple[Phase, int]:
        """Return the phase of `epoch`, and the epoch's index within that phase."""
        for phase in self.phases:
            if epoch < phase.epoch_count:
                break
            epoch -= phase.epoch_count
        return phase, epoch

    def _train_chunks(
        self,
        phase: Phase,
        epoch: int,
        chunk_starts: Int64Array,
        seed: int,
        first_chunk: int,
        should_stop: StopPredicate,
    ) -> StepResults:
        trainer, chunk_count = self.trainer, len(chunk_starts)
        if phase is not self._current_phase:
            trainer.start_phase(phase.frozen_mask)
            self._current_phase = phase
        bounds = np.linspace(0, chunk_count, trainer.compute_job_count(chunk_count) + 1).astype(int)
        bounds = np.unique(bounds.clip(first_chunk))
        rates = self.learning_rate * (1 - (epoch + bounds / chunk_count) / phase.epoch_count)
        jobs = (
            Job(chunk_starts[start:stop], seed, rate_range)
            for (start, stop), rate_range in zip(
                pairwise(bounds), pairwise(rates.tolist()), strict=True
            )
        )
        if chunk_count == 1:  # Starting a thread takes longer than an epoch of a tiny corpus.
            return StepResults(1, [self._run_job(trainer.workers[0], next(jobs))])
        loss_sums = run_jobs(self._run_job, trainer.workers, jobs, trainer.abort, should_stop)
        return StepResults(int(bounds[len(loss_sums)]) - first_chunk, loss_sums)

    def _run_job(self, worker: JobFunction, job: Job) -> tuple[float, float]:
        loss, prediction_count = worker(job)
        self._check_loss(loss, prediction_count, _MAX_JOB_LOSS_RATIO)
        self._advance_progress(
            np.minimum(self.id_count - job.chunk_starts, CHUNK_TOKEN_COUNT).sum()
        )
        return float(loss), int(prediction_count)

    def _check_loss(self, loss_sum: float, prediction_count: float, max_ratio: float) -> None:
        """Raise `TrainingError` if the mean loss is NaN or above `max_ratio` times the initial."""
        # The margin of 10 keeps a few bad predictions from being reported as divergence.
        if not loss_sum <= max_ratio * self.initial_loss * (prediction_count + 10):
            raise create_divergence_error(self.learning_rate)
