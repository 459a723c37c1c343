"""The interface between the scheduler and a backend that holds and trains word2vec's weights."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

from natmal.errors import TrainingError
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import BoolArray, Float32Array, Int64Array
from natmal.utils.resources import get_memory_limit

# Token ids per chunk. Chunks are shuffled, so that a sorted corpus trains as well as a mixed one.
CHUNK_TOKEN_COUNT = 4096
CHUNKS_PER_JOB = 64


class Job(NamedTuple):
    """The chunks that one worker trains without a pause."""

    chunk_starts: Int64Array  # The offset of each chunk in the token ids.
    seed: int
    learning_rates: tuple[float, float]  # The learning rate at the start and at the end.


class Weights(NamedTuple):
    """The input and output matrices, in host memory."""

    inputs: Float32Array
    outputs: Float32Array


# Trains a job, and returns the summed loss and the number of predictions.
type JobFunction = Callable[[Job], tuple[float, int]]


class Trainer(ABC):
    """Holds the weights, and `workers` that train them, each on its own thread.

    Between jobs, the weights are the whole training state, and a checkpoint holds nothing else.
    Callers use `get_weights` and `set_weights` only. A backend with NumPy weights sets `inputs`
    and `outputs`; one with other storage overrides those two methods.
    """

    inputs: Float32Array
    outputs: Float32Array
    workers: Sequence[JobFunction]
    chunks_per_job = CHUNKS_PER_JOB

    def get_weights(self) -> Weights:
        """Return the current weights, as views or copies. Pass changed ones to `set_weights`."""
        return Weights(self.inputs, self.outputs)

    def set_weights(self, weights: Weights) -> None:
        """Replace the weights. Training uses them after the next call to `start_phase`."""
        self.inputs[:], self.outputs[:] = weights  # NumPy skips the copy of a view to itself.

    def compute_job_count(self, chunk_count: int) -> int:
        """Return the number of jobs for `chunk_count` chunks: a multiple of the worker count."""
        return len(self.workers) * math.ceil(chunk_count / self.chunks_per_job / len(self.workers))

    @abstractmethod
    def start_phase(self, frozen: BoolArray | None) -> None:
        """Start a phase from the current weights. The `frozen` input rows must not change."""

    @abstractmethod
    def abort(self) -> None:
        """Ask the running jobs to end early."""


def create_divergence_error(learning_rate: float | None) -> TrainingError:
    """Create the error for a loss or weights that explode at `learning_rate`."""
    bound = f" below {learning_rate:g}" if learning_rate else ""
    return TrainingError(
        f"Training diverged: the loss is exploding. Lower {format_parameter_name('lr')}{bound}."
    )


def check_memory(required_bytes: int, vocabulary_size: int, dim: int) -> None:
    """Raise `TrainingError` if a model of `required_bytes` exceeds the memory limit."""
    if required_bytes > (memory_limit := get_memory_limit()):
        raise TrainingError(
            f"{vocabulary_size:,} words with {dim:,} dimensions need about "
            f"{required_bytes / 1e9:,.1f} GB of memory, and there is {memory_limit / 1e9:,.1f} GB. "
            f"Lower {format_parameter_name('dim')} or {format_parameter_name('max_vocab')}, or "
            f"raise {format_parameter_name('min_count')}."
        )
