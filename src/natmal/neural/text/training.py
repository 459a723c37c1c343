"""Supervised training of a `NeuralClassifier` with the shared training loop."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy
from torch.optim import Optimizer

from natmal.datasets.splits import (
    Fold,
    create_early_stopping_folds,
    create_training_only_fold,
    group_feature_sets,
)
from natmal.neural.sequences import Sequences, log_truncation
from natmal.neural.text.base import EncodedTexts, NeuralClassifier
from natmal.neural.text.config import TrainingConfig
from natmal.neural.training_loop import TrainingTask, ValidationScore, train_network
from natmal.text.text_batch import TextBatch
from natmal.utils.arrays import Float64Array, Int64Array

_WARMUP_FRACTION = 0.06
_MIN_PATIENCE_STEPS = 300


class ScheduleDefaults(NamedTuple):
    """Small data sets get small batches and more epochs, for about `step_count` steps in total."""

    max_batch_size: int
    step_count: int
    min_epoch_count: int


def has_native_bfloat16(device: torch.device) -> bool:
    """Return whether the hardware supports bfloat16. Emulation is slower than float32."""
    if device.type == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def create_validation_fold(
    config: TrainingConfig, texts: TextBatch, sequences: Sequences, class_indices: Int64Array
) -> Fold:
    """Split the rows for early stopping. Duplicates and near-duplicates stay on the same side."""
    folds = []
    if config.use_holdout:
        matrix = sequences.create_presence_matrix()
        groups = group_feature_sets(matrix.indices, matrix.indptr, matrix.shape[1])
        folds = create_early_stopping_folds(texts, class_indices, config.seed, groups)
    return folds[0] if folds else create_training_only_fold(len(texts))


def fit_classifier(
    model: NeuralClassifier,
    encoded: EncodedTexts,
    class_indices: Int64Array,
    fold: Fold,
    *,
    config: TrainingConfig,
    defaults: ScheduleDefaults,
    optimizers: Sequence[Optimizer],
    use_bfloat16: bool,
) -> Float64Array:
    """Train `model` on `fold`, and return the best epoch's logits for the held-out rows.

    `use_bfloat16` applies only to training steps. Weights and predictions are always float32.
    """
    (train_rows, validation_indices), device = fold, model.device
    batch_size, epoch_count, patience = _resolve_schedule(config, defaults, len(train_rows))
    rng, epoch_logits = np.random.default_rng(config.seed), []
    targets = torch.from_numpy(class_indices)
    layer_parameters = optimizers[0].param_groups[0]["params"]  # their gradients can explode
    log_truncation(encoded.truncated_count)

    def compute_loss(batch: Int64Array) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            logits = model.network(*model.create_inputs(encoded, batch))
        # An autocast context of the caller would keep the bfloat16 copies of outdated weights.
        torch.clear_autocast_cache()
        return cross_entropy(logits.float(), targets[batch].to(device))

    def compute_validation_score() -> ValidationScore:
        epoch_logits.append(logits := model.score_rows(encoded, validation_indices))
        is_correct = logits.argmax(axis=1) == class_indices[validation_indices]
        loss = cross_entropy(torch.tensor(logits), targets[validation_indices])
        return ValidationScore(float(loss), is_correct.mean())

    task = TrainingTask(
        create_batches=lambda: encoded.sequences.create_shuffled_batches(
            train_rows, batch_size, rng
        ),
        compute_loss=compute_loss,
        compute_validation_score=compute_validation_score if len(validation_indices) else None,
        optimizers=optimizers,
        warmup_fraction=_WARMUP_FRACTION,
        clip_gradients=lambda: torch.nn.utils.clip_grad_norm_(layer_parameters, 1.0, foreach=True),
    )
    model.history = train_network(model.network, task, epoch_count, patience)
    if not epoch_logits:
        return np.zeros((0, model.class_count))
    return epoch_logits[model.history.best_epoch - 1]


def _resolve_schedule(
    config: TrainingConfig, defaults: ScheduleDefaults, row_count: int
) -> tuple[int, int, int]:
    """Return the batch size, the number of epochs and the early-stopping patience."""
    batch_size = config.batch_size or min(
        max(math.isqrt(row_count) // 2, 4), defaults.max_batch_size
    )
    epoch_count = config.epoch_count or min(
        max(round(defaults.step_count * batch_size / row_count), defaults.min_epoch_count),
        defaults.step_count // 20,
    )
    # An epoch of a small data set has too few steps to indicate convergence.
    steps_per_epoch = math.ceil(row_count / batch_size)
    patience = config.patience or max(3, math.ceil(_MIN_PATIENCE_STEPS / steps_per_epoch))
    return batch_size, epoch_count, patience
