"""Batched scoring of analogy questions by 3CosAdd."""

import numpy as np

from natmal.utils.arrays import BoolArray, Matrix
from natmal.vectors import search
from natmal.vectors.storage.matrix_storage import DenseStorage

_COSINE_TILE_SIZE = 1 << 20
_SCORE_BLOCK_SIZE = 1 << 16  # elements that fit in the CPU cache


def score_analogies(
    questions: search.IndexArray, matrix: Matrix, canonical_rows: search.IndexArray
) -> BoolArray:
    """Return for each question (a, b, c, d) whether d is the nearest word to b - a + c.

    Evaluation sets have few distinct words, so their cosines are computed once, and each question
    adds three rows of them. A question is dropped as soon as another word outscores its answer.

    Parameters
    ----------
    questions : ndarray of shape (question_count, 4)
        The canonical rows of a, b, c and d.
    matrix : ndarray of shape (word_count, dim)
        The vectors of the candidate words.
    canonical_rows : ndarray of shape (word_count,)
        For each row, the first row whose word is equal after case folding. Any case variant of d
        is correct, and all variants of a, b and c are excluded.

    Returns
    -------
    ndarray of shape (question_count,)
        Whether each answer is correct.
    """
    question_rows, word_ids = np.unique(questions, return_inverse=True)
    word_ids = word_ids.reshape(-1, 4)
    row_word_ids = np.full(len(matrix), -1)  # the index in `question_rows` of each row's word
    row_word_ids[question_rows] = np.arange(len(question_rows))
    row_word_ids = row_word_ids[canonical_rows]
    unit_vectors, norms = (
        search.normalize_rows(matrix[question_rows]),
        search.compute_row_norms(matrix),
    )
    answer_scores = _compute_answer_scores(unit_vectors, word_ids, matrix, row_word_ids)
    is_correct = np.ones(len(word_ids), bool)
    is_correct &= (word_ids[:, :3] != word_ids[:, 3:]).all(axis=1)

    tile_width = int(np.clip(_COSINE_TILE_SIZE // max(1, len(question_rows)), 16, 4096))
    for start in range(0, len(matrix), tile_width):
        tile, remaining_questions = slice(start, start + tile_width), np.flatnonzero(is_correct)
        if not len(remaining_questions):
            break
        cosines = search.compute_cosines(unit_vectors, DenseStorage(matrix[tile]), norms[tile])
        negated_cosines = -cosines
        tile_word_ids = row_word_ids[tile]
        columns = np.flatnonzero(tile_word_ids >= 0)
        excluded = tile_word_ids[columns], columns
        cosines[excluded] = negated_cosines[excluded] = -np.inf
        batch_count = 1 + len(remaining_questions) * tile_width // _SCORE_BLOCK_SIZE
        for batch in np.array_split(remaining_questions, batch_count):
            a, b, c, d = word_ids[batch].T
            scores = cosines[b]
            scores += negated_cosines[a]
            scores += cosines[c]
            top_columns = scores.argmax(axis=1)
            is_below_answer = scores[np.arange(len(batch)), top_columns] < answer_scores[batch]
            is_correct[batch] = is_below_answer | (tile_word_ids[top_columns] == d)
    return is_correct


def _compute_answer_scores(
    unit_vectors: Matrix,
    word_ids: search.IndexArray,
    matrix: Matrix,
    row_word_ids: search.IndexArray,
) -> Matrix:
    """Return the highest score of any case variant of each question's answer."""
    answer_ids, variant_rows = word_ids[:, 3], np.flatnonzero(row_word_ids >= 0)
    variant_rows = variant_rows[row_word_ids[variant_rows].argsort()]
    starts, stops = (
        row_word_ids[variant_rows].searchsorted(answer_ids, side) for side in ("left", "right")
    )
    variant_vectors = search.normalize_rows(matrix[variant_rows])
    scores = np.full(len(answer_ids), -np.inf, np.float32)
    for batch in np.array_split(np.arange(len(answer_ids)), 1 + len(answer_ids) // 1024):
        a, b, c, _ = word_ids[batch].T
        queries = unit_vectors[b] - unit_vectors[a] + unit_vectors[c]
        for offset in range((stops[batch] - starts[batch]).max(initial=0)):
            variants = variant_vectors[np.minimum(starts[batch] + offset, stops[batch] - 1)]
            scores[batch] = np.maximum(scores[batch], np.vecdot(queries, variants))
    return scores
