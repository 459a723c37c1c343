"""Calibration: multinomial logistic regression on held-out rows, over a model's component scores.

The components are the SVM score, the Naive Bayes score and the log prior of the class.
"""

import numpy as np
from scipy.optimize import minimize

from natmal.datasets.splits import Fold
from natmal.utils.arrays import Float64Array, Int64Array

_PRIOR_WEIGHTS = [2.5, 0.0, 0.0]
_WEIGHT_BOUNDS = [(0.1, None), (0, None), (None, None)]


def fit_calibration(
    fold_scores: list[Float64Array],
    folds: list[Fold],
    class_indices: Int64Array,
    groups: Int64Array,
) -> tuple[list[float], Float64Array, Float64Array]:
    """Return the weight of each component, an offset per class, and the held-out rows' logits.

    Each array of `fold_scores` has the shape (row, class, component). The logits are cross-fitted:
    neither a row nor its duplicates, which share a value of `groups`, influence its logits.
    """
    if not folds:
        class_count = class_indices.max() + 1
        return _PRIOR_WEIGHTS, np.zeros(class_count), np.zeros((0, class_count))
    row_indices = np.concatenate([fold.validation for fold in folds])
    scores, true_classes = np.concatenate(fold_scores), class_indices[row_indices]
    scales = np.array([1, max(scores[..., 1].std(), 1e-3), 1])
    scores = np.ascontiguousarray(np.moveaxis(scores / scales, 2, 0))  # (component, row, class)
    logits = np.empty(scores.shape[1:])
    _, first_indices, inverse = np.unique(
        groups[row_indices], return_index=True, return_inverse=True
    )
    is_odd_group = first_indices.argsort().argsort()[inverse] % 2 == 1
    for mask in (is_odd_group, ~is_odd_group):
        parameters = _fit_parameters(scores.compress(~mask, axis=1), true_classes[~mask])
        logits[mask] = _compute_logits(scores.compress(mask, axis=1), parameters)
    weights, offsets = np.split(_fit_parameters(scores, true_classes), [len(_PRIOR_WEIGHTS)])
    return (weights / scales).tolist(), offsets, logits


def _compute_logits(scores: Float64Array, parameters: Float64Array) -> Float64Array:
    weights, offsets = np.split(parameters, [len(_PRIOR_WEIGHTS)])
    logits: Float64Array = np.einsum("krc,k->rc", scores, weights) + offsets
    return logits


def _fit_parameters(scores: Float64Array, true_classes: Int64Array) -> Float64Array:
    """Return the MAP weights and offsets. The Gaussian prior dominates when there are few rows."""
    row_indices, class_count = np.arange(len(true_classes)), scores.shape[2]
    prior_mean = np.pad(_PRIOR_WEIGHTS, (0, class_count))

    def compute_loss_and_gradient(parameters: Float64Array) -> tuple[float, Float64Array]:
        logits, deviations = _compute_logits(scores, parameters), parameters - prior_mean
        logits -= logits.max(axis=1, keepdims=True)
        residuals = np.exp(logits)
        normalizers = residuals.sum(axis=1)
        residuals /= normalizers[:, None]
        residuals[row_indices, true_classes] -= 1
        gradient = np.append(np.einsum("rc,krc->k", residuals, scores), residuals.sum(axis=0))
        cross_entropy = np.log(normalizers).sum() - logits[row_indices, true_classes].sum()
        return np.square(deviations).sum() + cross_entropy, 2 * deviations + gradient

    bounds = _WEIGHT_BOUNDS + [(None, None)] * class_count
    result = minimize(compute_loss_and_gradient, prior_mean, jac=True, bounds=bounds)
    parameters: Float64Array = result.x
    return parameters
