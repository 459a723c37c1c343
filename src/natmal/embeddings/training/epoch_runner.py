"""The epoch loop, which pauses to write a checkpoint when one is due."""

import logging
import signal
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple, Protocol

from natmal.embeddings.training.checkpoint import CheckpointManager, TrainingProgress
from natmal.utils.arrays import Float32Array
from natmal.utils.signals import get_handled_signals

logger = logging.getLogger(__name__)

type StopPredicate = Callable[[], bool]


class StepResults(NamedTuple):
    """The steps that were trained between two pauses."""

    step_count: int
    loss_sums: list[tuple[float, float]]  # Each job's summed loss and its weight.


class Epoch(NamedTuple):
    """`train(first_step, should_stop)` runs until the last step, or until `should_stop()`."""

    step_count: int
    train: Callable[[int, StopPredicate], StepResults]


class TrainingTask(Protocol):
    """The work that an `EpochRunner` drives."""

    def plan_epoch(self, epoch: int) -> Epoch:
        """Called for every epoch in order, so that a skipped one still makes its random draws."""

    def get_state_dict(self) -> Mapping[str, Float32Array]:
        """Return all trained weights, by the names of their tensors in a checkpoint."""

    def load_state_dict(self, state: Mapping[str, Float32Array]) -> None:
        """Replace the weights by arrays with the names and shapes of `get_state_dict`."""


class EpochRunner:
    """Runs epochs. Without a `checkpoint` it never pauses, and Ctrl-C ends the run at once."""

    def __init__(self, checkpoint: CheckpointManager | None) -> None:
        self._checkpoint = checkpoint
        self._progress = checkpoint.progress if checkpoint else TrainingProgress()
        self._last_save_time, self._pending_signal = time.monotonic(), 0

    @property
    def remaining_fraction(self) -> float:
        return 1 - self._progress.completed_fraction

    def run(
        self, task: TrainingTask, epoch_count: int, on_epoch: Callable[[int, float, float], None]
    ) -> None:
        """Train, and call `on_epoch(index, loss_sum, weight)` for every epoch, restored or not."""
        progress, loss_sums = self._progress, self._progress.epoch_loss_sums
        if self._checkpoint and loss_sums:
            self._checkpoint.restore(state := task.get_state_dict())
            task.load_state_dict(state)
            logger.info(f"Resuming from the checkpoint, at {progress.completed_fraction:.0%}.")
        self._last_save_time = time.monotonic()
        with self._defer_signals():
            for index in range(epoch_count):
                step_count, train = task.plan_epoch(index)
                if index == len(loss_sums):
                    loss_sums.append([0.0, 0.0])
                    progress.completed_steps = 0
                while index + 1 == len(loss_sums) and progress.completed_steps < step_count:
                    self._record_steps(train(progress.completed_steps, self._is_checkpoint_due))
                    completed_epochs = index + progress.completed_steps / step_count
                    progress.completed_fraction = completed_epochs / epoch_count
                    if self._is_checkpoint_due() or progress.completed_fraction == 1:
                        self._save_checkpoint(task)
                on_epoch(index, *loss_sums[index])

    def _record_steps(self, results: StepResults) -> None:
        self._progress.completed_steps += results.step_count
        totals = self._progress.epoch_loss_sums[-1]
        for loss, weight in results.loss_sums:  # One by one, so pauses do not change the rounding.
            totals[0] += loss
            totals[1] += weight

    def _is_checkpoint_due(self) -> bool:
        if self._checkpoint is None:
            return False
        elapsed_seconds = time.monotonic() - self._last_save_time
        return elapsed_seconds >= self._checkpoint.interval_seconds or bool(self._pending_signal)

    def _save_checkpoint(self, task: TrainingTask) -> None:
        if self._checkpoint is None:
            return
        is_saved = self._checkpoint.save(task.get_state_dict())
        self._last_save_time = time.monotonic()
        if self._pending_signal:
            position = f"{self._progress.completed_fraction:.0%}"
            logger.warning(
                f"Saved a checkpoint at {position}. Repeat the command to resume."
                if is_saved
                else f"Stopped at {position}, and the checkpoint could not be written."
            )
            self._raise_pending_signal()

    def _raise_pending_signal(self) -> None:
        signal_number, self._pending_signal = self._pending_signal, 0
        if signal_number:
            signal.raise_signal(signal_number)

    @contextmanager
    def _defer_signals(self) -> Iterator[None]:
        """Defer the first Ctrl-C, SIGTERM or SIGHUP until a checkpoint is written."""
        can_defer = self._checkpoint and threading.current_thread() is threading.main_thread()
        previous_handlers = {
            number: signal.getsignal(number) for number in get_handled_signals() if can_defer
        }

        def restore_handlers() -> None:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)

        def record_signal(number: int, _frame: object) -> None:
            self._pending_signal = self._pending_signal or number
            restore_handlers()

        for number in previous_handlers:
            signal.signal(number, record_signal)
        try:
            yield
        finally:
            restore_handlers()
        self._raise_pending_signal()
