"""The linear model: one-vs-rest SVMs and Naive Bayes, stacked and calibrated on held-out rows.

For each class against the rest, an n-gram has a log-count ratio, as in NBSVM (Wang and Manning
2012). The SVM penalizes a weight less if the n-gram is rare and its ratio is large. The ratios
also form a classifier of their own, which helps on sentiment but not on question types. A logistic
regression on held-out rows therefore weights the two scores, which also calibrates the result.
"""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, product
from typing import Self

import numpy as np

from natmal.classification.backends.sparse_model import SparseModel, allocate_weights
from natmal.classification.backends.svm import fit_svms
from natmal.classification.calibration import fit_calibration
from natmal.datasets.splits import Fold, create_training_only_fold
from natmal.features.extractor import FeatureExtractor
from natmal.features.ngram_vectorizer import count_document_frequencies
from natmal.features.term_counts import CsrMatrix, SciPyCsrArray, stack_horizontally
from natmal.kernels.sparse_linear import KernelCsrMatrix, add_rows, merge_singleton_columns
from natmal.utils.arrays import Float32Array, Float64Array, Int32Array, Int64Array
from natmal.utils.parallel import map_jobs
from natmal.utils.progress import show_progress

_BLOCK_WEIGHTS = {"words": 1.0, "opening": 0.5, "framed": 1.3}


@dataclass
class _DesignMatrix:
    """The feature values of the training rows.

    The n-grams of a block that occur in only one text would all learn the same weight, so they
    are merged into one column per text. About a quarter of the columns remain.
    """

    values: SciPyCsrArray
    block_columns: dict[str, slice]
    ngram_columns: Int32Array  # the column of each n-gram
    multiplicities: Float32Array  # the number of n-grams in each column

    @classmethod
    def from_blocks(cls, kinds: list[str], blocks: list[CsrMatrix]) -> Self:
        """Empty `blocks` while merging them, to free their memory early."""
        merged, column_maps = zip(*(_merge_singletons(blocks.pop(0)) for _ in kinds), strict=True)
        offsets = np.cumsum([0, *(block.column_count for block in merged)]).tolist()
        block_columns = {
            kind: slice(*bounds) for kind, bounds in zip(kinds, pairwise(offsets), strict=True)
        }
        ngram_columns = np.concatenate(
            [columns + offset for columns, offset in zip(column_maps, offsets, strict=False)]
        )
        multiplicities = count_document_frequencies(ngram_columns, offsets[-1]).astype(np.float32)
        values = stack_horizontally(list(merged)).to_scipy()
        return cls(values, block_columns, ngram_columns, multiplicities)


def _merge_singletons(block: CsrMatrix) -> tuple[CsrMatrix, Int32Array]:
    """Return the L2-normalized block with its singleton n-grams merged, and the column map."""
    is_shared = count_document_frequencies(block.indices, block.column_count) != 1
    columns = np.cumsum(is_shared, dtype=np.int32) * is_shared - 1
    indptr = block.indptr.astype(np.int64)
    width = merge_singleton_columns(block.indices, indptr, columns, int(is_shared.sum()))
    data = np.repeat(block.compute_normalized_values(), np.diff(indptr))
    indptr = indptr.astype(block.indptr.dtype)
    return CsrMatrix(data, block.indices[: len(data)], indptr, width), columns


class _FoldTrainer:
    """Fits classifiers on the training rows of one fold, and scores its held-out rows."""

    def __init__(self, design: _DesignMatrix, class_indices: Int64Array, fold: Fold) -> None:
        self._matrix, self._multiplicities = (
            KernelCsrMatrix.from_matrix(design.values),
            design.multiplicities,
        )
        self._class_indices, self._train_rows = class_indices, fold.train
        self._document_counts = self._count_documents(fold.train)
        self._entry_counts = self._document_counts * design.multiplicities
        self._idf = np.log((1 + len(fold.train)) / (1 + self._document_counts)) + 1
        self._idf *= self._document_counts > 0
        for kind, columns in design.block_columns.items():
            idf = self._idf[columns]
            mean_square = _compute_weighted_mean(idf * idf, self._entry_counts[columns])
            idf *= _BLOCK_WEIGHTS[kind] / np.sqrt(mean_square)
        # Normalize the held-out rows over the n-grams of the training rows, as prediction does.
        validation = design.values[fold.validation]
        validation.data *= self._document_counts[validation.indices] > 0
        validation.eliminate_zeros()
        blocks = [
            CsrMatrix.from_scipy(validation[:, columns]).binarize_and_normalize()
            for columns in design.block_columns.values()
        ]
        validation = stack_horizontally(blocks).to_scipy()
        column_counts = count_document_frequencies(validation.indices, validation.shape[1])
        self._validation_columns = np.flatnonzero(column_counts)
        self._validation_matrix = validation[:, self._validation_columns]

    def compute_log_ratios(self, class_batch: Int64Array) -> Float32Array:
        """Return the one-vs-rest log-count ratios, with one row per class of `class_batch`.

        Smoothing is proportional to the class size, so a rare n-gram does not favor a small class.
        """
        ratios = np.empty((len(class_batch), len(self._document_counts)), np.float32)
        train_classes = self._class_indices[self._train_rows]
        entry_count = float(self._entry_counts.sum())
        for row, class_index in zip(ratios, class_batch, strict=True):
            positives = self._count_documents(self._train_rows[train_classes == class_index])
            negatives = self._document_counts - positives
            fraction = (float((positives * self._multiplicities).sum()) + 1) / (entry_count + 2)
            np.log((positives / fraction + 1) / (negatives / (1 - fraction) + 1), out=row)
        return ratios

    def compute_naive_bayes_weights(
        self, ratios: Float32Array, columns: Int64Array | slice = slice(None)
    ) -> Float32Array:
        """Return the IDF-weighted ratios, with one column per class."""
        weights: Float32Array = ratios[:, columns] * self._idf[columns]
        return weights.T

    def fit_svm_weights(
        self,
        class_batch: Int64Array,
        ratios: Float32Array,
        cost: float,
        is_cancelled: Callable[[], bool],
    ) -> Float32Array:
        """Return the SVM weights with the bias as the last row, and one column per class."""
        inverse_penalties = np.ones((len(class_batch), len(self._document_counts) + 1), np.float32)
        base_scales = np.square(self._idf) * self._multiplicities * (cost / 2)
        for row in np.square(ratios, out=inverse_penalties[:, :-1]):
            row *= 1 / _compute_weighted_mean(row, self._entry_counts)
            row += 1
            row *= base_scales
        signs = np.where(self._class_indices[:, None] == class_batch, 1, -1).astype(np.float32)
        return fit_svms(self._matrix, self._train_rows, signs, inverse_penalties.T, is_cancelled)

    def score_validation_rows(
        self, svm_weights: Float32Array, ratios: Float32Array
    ) -> Float32Array:
        """Return the SVM and Naive Bayes scores, with the shape (row, class, 2)."""
        columns, matrix = self._validation_columns, self._validation_matrix
        svm_scores = matrix @ svm_weights[columns] + svm_weights[-1]
        return np.dstack([svm_scores, matrix @ self.compute_naive_bayes_weights(ratios, columns)])

    def _count_documents(self, row_indices: Int64Array) -> Float32Array:
        counts = np.zeros(len(self._multiplicities))
        add_rows(self._matrix, row_indices, True, counts)
        return counts.astype(np.float32)


def _compute_weighted_mean(values: Float32Array, weights: Float32Array) -> float:
    """Return the weighted mean, or 1 if it is 0, for use as a divisor."""
    return float((values * weights).sum() / max(weights.sum(), 1)) or 1.0


def _create_class_batches(class_count: int) -> list[Int64Array]:
    """Return the classes that are fitted together. The last class pads the last batch."""
    if class_count == 2:
        return [np.array([1])]
    batch_size = 4 if class_count <= 8 else 16
    return [
        np.minimum(np.arange(start, start + batch_size), class_count - 1)
        for start in range(0, class_count, batch_size)
    ]


def train_linear_model(
    features: FeatureExtractor,
    blocks: list[CsrMatrix],
    class_indices: Int64Array,
    folds: list[Fold],
    groups: Int64Array,
    cost: float,
    thread_count: int,
) -> tuple[SparseModel, Float64Array]:
    """Return the model fitted on all rows, and the logits of the held-out rows of `folds`.

    `groups` has the duplicate group of each row. The list `blocks` is emptied to save memory.
    """
    design = _DesignMatrix.from_blocks(list(features.blocks), blocks)
    class_sizes = np.bincount(class_indices)
    class_count, log_priors = len(class_sizes), np.log(class_sizes / class_sizes.sum())
    class_batches, is_binary = _create_class_batches(class_count), class_count == 2
    weights = allocate_weights(
        len(design.multiplicities), 1 if is_binary else class_count, np.float32
    )
    intercepts, cancel_event = np.zeros(class_count), threading.Event()
    final_trainer, *fold_trainers = map_jobs(
        lambda fold: _FoldTrainer(design, class_indices, fold),
        [create_training_only_fold(len(class_indices)), *folds],
        thread_count,
    )
    initial_scores = np.column_stack([np.zeros((class_count, 2)), log_priors])
    fold_scores = {  # each with the shape (row, class, component)
        trainer: np.tile(initial_scores, (len(fold.validation), 1, 1))
        for trainer, fold in zip(fold_trainers, folds, strict=True)
    }

    def get_batch_weights(class_batch: Int64Array) -> Float32Array:
        return weights if is_binary else weights[:, class_batch[0] : class_batch[-1] + 1]

    def fit_class_batch(job: tuple[_FoldTrainer, Int64Array]) -> None:
        trainer, class_batch = job
        ratios = trainer.compute_log_ratios(class_batch)
        svm_weights = trainer.fit_svm_weights(class_batch, ratios, cost, cancel_event.is_set)
        if trainer is final_trainer:
            output = get_batch_weights(class_batch)
            np.divide(svm_weights[:-1, : output.shape[1]], design.multiplicities[:, None], output)
            intercepts[class_batch] = svm_weights[-1]
        else:
            scores = trainer.score_validation_rows(svm_weights, ratios)
            fold_scores[trainer][:, class_batch, :2] = scores
        advance_progress(1)

    def add_naive_bayes_weights(class_batch: Int64Array) -> None:
        output = get_batch_weights(class_batch)
        ratios = final_trainer.compute_log_ratios(class_batch[: output.shape[1]])
        output *= svm_scale
        output += naive_bayes_scale * final_trainer.compute_naive_bayes_weights(ratios)

    with show_progress(
        "Training", len(class_batches) * (len(folds) + 1), "fits"
    ) as advance_progress:
        jobs = product([final_trainer, *fold_trainers], class_batches)
        map_jobs(fit_class_batch, jobs, thread_count, cancel_event.set)
    (svm_scale, naive_bayes_scale, prior_scale), bias, logits = fit_calibration(
        list(fold_scores.values()), folds, class_indices, groups
    )
    map_jobs(add_naive_bayes_weights, class_batches, thread_count)
    bias += prior_scale * log_priors + svm_scale * intercepts
    if is_binary:  # a row index would be as large as the single weight that it replaces
        return SparseModel(features, True, weights.take(design.ngram_columns, 0), bias), logits
    return SparseModel(features, True, weights, bias, design.ngram_columns), logits
