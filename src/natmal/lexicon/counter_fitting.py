"""Counter-fitting (Mrkšić et al. 2016), with retrofitting's penalty on the distance moved.

For unit vectors x with initial values x0, and pairs of weight w and cosine c, it minimizes

      sum over words     |x - x0|²
    + sum over synonyms  w max(0, floor - c)²
    + sum over antonyms  w max(0, c - ceiling)²

The x0 of an inflected form moves with its lemma, which preserves the offset between the two.

Separating "aware" from "unaware" along their own difference would destroy the offset that such
pairs share. The x0 of all negation pairs are therefore separated along their mean offset, and
their ceiling is higher.
"""

import numpy as np

from natmal.lexicon.pair_constraints import (
    RowPairs,
    WeightedPairs,
    compute_pair_cosines,
    concatenate_pairs,
    match_pairs,
)
from natmal.utils.arrays import Float32Array, Matrix
from natmal.vectors.search import compute_row_norms, normalize_rows

# Margins, on a scale from the mean cosine of unrelated words (0) to identity (1).
_SYNONYM_FLOOR, _ANTONYM_CEILING, _NEGATION_CEILING = 0.7, -0.15, 0.25
_NEGATION_SHIFT = 0.2  # Multiplied by the square root of `push`.
_MIN_NEGATION_COUNT = 30  # The mean offset of fewer pairs would be mostly noise.
_STEP_COUNT = 20


def compute_mean_cosine(matrix: Matrix) -> float:
    """Return the mean cosine of two distinct nonzero rows, which varies widely between models."""
    unit_sum, row_count = (1 / compute_row_norms(matrix)) @ matrix, int(matrix.any(axis=1).sum())
    pair_count = max(row_count * (row_count - 1), 1)
    return float(np.clip((unit_sum @ unit_sum - row_count) / pair_count, 0, 0.999))


def counter_fit(
    matrix: Matrix,
    pairs: WeightedPairs,
    inflections: WeightedPairs,
    negations: RowPairs,
    mean_cosine: float,
    pull: float,
    push: float,
) -> Matrix:
    """Return a fitted copy of `matrix`. Norms are preserved, and unaffected rows are unchanged.

    `inflections` pairs each inflected form, at most once, with its lemma. Its weight is the
    fraction of the lemma's movement that the form follows. `negations` is a subset of the antonyms
    in `pairs`, each with the unprefixed word first.
    """
    from scipy.sparse import csr_array

    all_rows = concatenate_pairs([pairs, inflections]).rows
    active_rows, local_indices = np.unique(all_rows, return_inverse=True)
    row_count = len(active_rows)
    rows, inflection_rows = np.split(local_indices.reshape(-1, 2), [len(pairs.rows)])
    (form_rows, lemma_rows), follow_fractions = inflection_rows.T, inflections.weights[:, None]
    is_synonym, weights = pairs.weights > 0, np.abs(pairs.weights)
    for mask, strength in [(is_synonym, pull), (~is_synonym, push)]:
        # Normalize by degree, so that forty synonyms do not move a word forty times as far.
        degrees = np.maximum(_compute_degrees(rows[mask], weights[mask], row_count), 1)
        weights[mask] *= strength / degrees[rows[mask]].prod(axis=1) ** 0.25
    negations = negations if len(negations) >= _MIN_NEGATION_COUNT else negations[:0]
    ceilings = np.where(match_pairs(pairs.rows, negations), _NEGATION_CEILING, _ANTONYM_CEILING)
    relative_margins = np.where(is_synonym, _SYNONYM_FLOOR, ceilings).astype(np.float32)
    margins = mean_cosine + (1 - mean_cosine) * relative_margins
    # Dividing by a bound on the curvature keeps a step from overshooting.
    step_sizes = 1 / (1 + 2 * _compute_degrees(rows, weights, row_count)[:, None])

    initial = normalize_rows(matrix[active_rows])
    negation_rows = active_rows.searchsorted(negations)
    current = anchors = _separate_pairs(initial, negation_rows, _NEGATION_SHIFT * push**0.5)
    is_moved = (anchors != initial).any(axis=1)
    for _ in range(_STEP_COUNT):
        residuals = margins - compute_pair_cosines(current, rows, is_normalized=True)
        is_violated = ((residuals > 0) == is_synonym) & (weights > 0)
        is_moved[rows[is_violated]] = True
        is_moved[form_rows] |= is_moved[lemma_rows]
        coefficients = csr_array(
            ((weights * residuals)[is_violated], rows[is_violated].T), (row_count, row_count)
        )
        step = anchors + (coefficients + coefficients.T) @ current
        step[form_rows] += follow_fractions * (current[lemma_rows] - initial[lemma_rows])
        step -= np.vecdot(step, current)[:, None] * current  # Project onto the tangent space.
        current = normalize_rows(current + step_sizes * step)

    fitted, moved_rows = np.array(matrix), active_rows[is_moved]
    fitted[moved_rows] = current[is_moved] * compute_row_norms(matrix[moved_rows])[:, None]
    return fitted


def _separate_pairs(unit_vectors: Matrix, rows: RowPairs, distance: float) -> Matrix:
    """Return a copy in which the two rows of each pair are moved apart along the mean offset."""
    separated = unit_vectors.copy()
    if distance and len(rows):
        first, second = unit_vectors[rows[:, 0]], unit_vectors[rows[:, 1]]
        shift = distance * normalize_rows((second - first).mean(axis=0, keepdims=True))
        separated[rows[:, 0]], separated[rows[:, 1]] = (
            normalize_rows(first - shift),
            normalize_rows(second + shift),
        )
    return separated


def _compute_degrees(rows: RowPairs, weights: Float32Array, row_count: int) -> Float32Array:
    """Return the summed weight of the pairs that contain each row."""
    return np.bincount(rows.ravel(), weights.repeat(2), row_count).astype(np.float32)
