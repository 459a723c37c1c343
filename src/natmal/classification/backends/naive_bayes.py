"""Multinomial Naive Bayes."""

import numpy as np

from natmal.classification.backends.sparse_model import SparseModel, allocate_weights
from natmal.datasets.splits import Fold
from natmal.features.extractor import FeatureExtractor
from natmal.features.term_counts import CsrMatrix, stack_horizontally
from natmal.kernels.sparse_linear import KernelCsrMatrix, add_rows, add_scores
from natmal.utils.arrays import BoolArray, Float64Array, Int32Array, Int64Array, concatenate_ranges


def train_naive_bayes(
    features: FeatureExtractor,
    blocks: list[CsrMatrix],
    class_indices: Int64Array,
    folds: list[Fold],
    smoothing: float,
) -> tuple[SparseModel, Float64Array]:
    """Return the model fitted on all rows, and the logits of the held-out rows of `folds`."""
    stacked = stack_horizontally(blocks)
    matrix, class_count = KernelCsrMatrix.from_matrix(stacked), int(class_indices.max()) + 1
    counts = allocate_weights(stacked.column_count, class_count, np.float64)
    is_observed = np.zeros(stacked.column_count, bool)
    for class_index in range(class_count):
        column_sums = np.zeros(stacked.column_count)
        add_rows(matrix, np.flatnonzero(class_indices == class_index), False, column_sums)
        counts[:, class_index] = column_sums
        is_observed |= column_sums > 0
    class_totals, vocabulary_size = np.einsum("fc->c", counts), int(np.count_nonzero(is_observed))

    def score_fold(fold: Fold) -> Float64Array:
        """Subtract the held-out rows from the counts, in only the columns that they use."""
        validation, columns = _select_compact_rows(matrix, fold.validation)
        entry_classes = class_indices[fold.validation].repeat(np.diff(validation.indptr))
        train_counts = counts[columns]
        np.subtract.at(
            train_counts, (validation.indices, entry_classes), validation.data.astype(np.float64)
        )
        is_in_train = np.count_nonzero(train_counts, axis=1) > 0
        train_totals = class_totals - np.bincount(entry_classes, validation.data, class_count)
        train_vocabulary_size = vocabulary_size - int((~is_in_train).sum())
        weights = _compute_log_likelihoods(
            train_counts, is_in_train, train_totals, train_vocabulary_size, smoothing
        )
        logits = np.tile(_compute_log_priors(class_indices[fold.train]), (len(fold.validation), 1))
        add_scores(validation, np.arange(len(fold.validation)), weights, logits)
        return logits

    logits = np.concatenate([np.zeros((0, class_count)), *map(score_fold, folds)])
    weights = _compute_log_likelihoods(
        counts, is_observed, class_totals, vocabulary_size, smoothing
    )
    return SparseModel(features, False, weights, _compute_log_priors(class_indices)), logits


def _select_compact_rows(
    matrix: KernelCsrMatrix, row_indices: Int64Array
) -> tuple[KernelCsrMatrix, Int32Array]:
    """Return the rows without their all-zero columns, and the indices of the remaining columns."""
    row_sizes = np.diff(matrix.indptr)[row_indices]
    indptr = np.append(0, row_sizes.cumsum())
    entries = concatenate_ranges(matrix.indptr[row_indices], row_sizes)
    columns, indices = np.unique(matrix.indices[entries], return_inverse=True)
    return KernelCsrMatrix(matrix.data[entries], indices.astype(np.int32), indptr), columns


def _compute_log_likelihoods(
    counts: Float64Array,
    is_observed: BoolArray,
    class_totals: Float64Array,
    vocabulary_size: int,
    smoothing: float,
) -> Float64Array:
    """Convert `counts` to log P(n-gram | class) in place, with additive smoothing."""
    denominators = class_totals + smoothing * vocabulary_size
    counts += smoothing
    counts /= np.where(denominators > 0, denominators, 1)
    counts[~is_observed] = 1  # an n-gram that is in no training row contributes log(1) = 0
    with np.errstate(divide="ignore"):
        return np.log(counts, out=counts)


def _compute_log_priors(class_indices: Int64Array) -> Float64Array:
    return np.log(np.bincount(class_indices) / len(class_indices))
