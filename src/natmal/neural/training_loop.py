"""The training loop of every network, with early stopping that restores the best epoch."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from natmal.errors import TrainingError
from natmal.neural.history import History
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Int64Array
from natmal.utils.progress import show_progress

_logger = logging.getLogger(__name__)


class ValidationScore(NamedTuple):
    """The metrics of one epoch on the validation rows."""

    loss: float
    accuracy: float | None = None

    @property
    def sort_key(self) -> tuple[float, float]:
        """Lower is better. Accuracy, if there is one, takes precedence over the loss."""
        return -(self.accuracy or 0), self.loss


@dataclass(kw_only=True)
class TrainingTask:
    """The callbacks that define a task. A batch is an array of indices into the caller's data."""

    create_batches: Callable[[], Sequence[Int64Array]]  # for one epoch, reshuffled on each call
    compute_loss: Callable[[Int64Array], Tensor]  # the mean over a batch
    compute_validation_score: Callable[[], ValidationScore] | None  # None keeps the last epoch
    optimizers: Sequence[Optimizer]
    warmup_fraction: float  # of the run; the learning rate then decays linearly to zero
    clip_gradients: Callable[[], object] = lambda: None


def create_shuffled_batches(
    row_indices: Int64Array, batch_size: int, rng: np.random.Generator
) -> list[Int64Array]:
    """Return batches of nearly equal size up to `batch_size`, which avoids a tiny last batch."""
    return np.array_split(rng.permutation(row_indices), math.ceil(len(row_indices) / batch_size))


def train_network(
    network: nn.Module, task: TrainingTask, epoch_count: int, patience: int
) -> History:
    """Train until `patience` epochs bring no improvement, and restore the best epoch's weights.

    Call it inside `configure_torch_runtime`. The network is left in evaluation mode.
    """
    history, best_score = History(), ValidationScore(math.inf)
    best_state: dict[str, Tensor] = {}
    peak_rates = [
        (group, group["lr"]) for optimizer in task.optimizers for group in optimizer.param_groups
    ]

    def set_learning_rates(epoch_fraction: float) -> None:
        progress = (len(history.losses) + epoch_fraction) / epoch_count
        factor = min(progress / task.warmup_fraction, (1 - progress) / (1 - task.warmup_fraction))
        for group, peak_rate in peak_rates:
            group["lr"] = peak_rate * factor

    for epoch in range(1, epoch_count + 1):
        label = f"Epoch {epoch} of {epoch_count}"
        history.losses.append(_run_epoch(network, task, label, set_learning_rates))
        message = f"{label}: loss {history.losses[-1]:.4g}"
        network.eval()
        if task.compute_validation_score is None:
            history.best_epoch = epoch
            _logger.info(f"{message}.")
            continue
        with torch.no_grad():
            score = task.compute_validation_score()
        history.validation_losses.append(_check_finite_loss(score.loss))
        accuracy = "" if score.accuracy is None else f", accuracy {score.accuracy:.1%}"
        _logger.info(f"{message}; validation loss {score.loss:.4g}{accuracy}.")
        if score.sort_key < best_score.sort_key:
            best_score, history.best_epoch = score, epoch
            state = network.state_dict() if epoch < epoch_count else {}
            best_state = {name: tensor.to("cpu", copy=True) for name, tensor in state.items()}
        elif epoch - history.best_epoch >= patience:
            break
    if history.best_epoch < len(history.losses):
        network.load_state_dict(best_state)
        _logger.info(f"Restored epoch {history.best_epoch}, which had the best validation score.")
    return history


def _run_epoch(
    network: nn.Module, task: TrainingTask, label: str, set_learning_rates: Callable[[float], None]
) -> float:
    network.train()
    batches = task.create_batches()
    row_count = sum(map(len, batches))
    mean_loss: Tensor | float = 0.0  # stays on the device: reading it would synchronize the GPU
    with show_progress(label, row_count, "rows") as advance_progress:
        for step, batch in enumerate(batches):
            set_learning_rates((step + 0.5) / len(batches))
            loss = task.compute_loss(batch)
            torch.autograd.backward(loss)
            task.clip_gradients()
            for optimizer in task.optimizers:
                optimizer.step()
                optimizer.zero_grad()
            mean_loss += loss.detach().float() * (len(batch) / row_count)
            advance_progress(len(batch))
    return _check_finite_loss(float(mean_loss))


def _check_finite_loss(loss: float) -> float:
    if not math.isfinite(loss):
        raise TrainingError(
            f"Training diverged: the loss is {loss}. Lower {format_parameter_name('lr')}."
        )
    return loss
