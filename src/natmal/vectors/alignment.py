"""Alignment of two vector spaces by orthogonal Procrustes."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from natmal.datasets.word_pairs import Pairs, read_pairs
from natmal.errors import InputError, NatmalWarning
from natmal.io.tabular.parameters import TableParameters
from natmal.parameters import create_integer_constraint
from natmal.utils.arrays import Matrix, iter_row_blocks
from natmal.vectors import search
from natmal.vectors.storage.key_index import KeyIndex


class _HasWords(Protocol):
    @property
    def words(self) -> Sequence[str]: ...


@dataclass(frozen=True, eq=False)
class Alignment[VectorsT: _HasWords]:
    """The result of `Vectors.align`.

    Attributes
    ----------
    vectors : Vectors
        The source vectors after the rotation.
    rotation : ndarray of shape (source_dim, target_dim)
        The fitted matrix, whose rows are orthonormal.
    rows : ndarray of shape (pair_count, 2)
        The source row and the target row of each pair that the rotation was fitted on.
    cosines : ndarray of shape (pair_count,)
        The cosine similarity of each pair after the rotation.
    skipped : int
        The number of dictionary pairs with an unknown word.

    Examples
    --------
    >>> from natmal import Vectors
    >>> source = Vectors(["cat", "dog"], [[1, 0], [0, 1]])
    >>> source.align(Vectors(["cat", "dog"], [[0, 1], [1, 0]])).cosines.round(3).tolist()
    [1.0, 1.0]
    """

    vectors: VectorsT
    rotation: Matrix
    rows: search.IndexArray
    cosines: Matrix
    skipped: int

    def moved(
        self, topn: int = 10, *, restrict_vocab: int | None = None
    ) -> list[tuple[str, float]]:
        """Return the source words that are least similar to their counterparts in the target.

        Parameters
        ----------
        topn : int, default=10
            Maximum number of words.
        restrict_vocab : int or None, default=None
            Consider only the first `restrict_vocab` rows of both models. The vectors of rare words
            differ between runs by chance.

        Returns
        -------
        list of (str, float)
            Words and cosine similarities, in ascending order of similarity.
        """
        create_integer_constraint(0).check("topn", topn)
        order = self.cosines.argsort(kind="stable")
        if restrict_vocab is not None:
            create_integer_constraint(1).check("restrict_vocab", restrict_vocab)
            order = order[self.rows[order].max(axis=1) < restrict_vocab]
        words = self.vectors.words
        return [(words[self.rows[pair, 0]], float(self.cosines[pair])) for pair in order[:topn]]


def find_anchor_rows(
    source_keys: KeyIndex,
    source: Matrix,
    target_keys: KeyIndex,
    target: Matrix,
    pairs: Pairs | None,
    table_parameters: TableParameters,
) -> tuple[search.IndexArray, int]:
    """Return the row pairs to fit, and the number of `pairs` that have an unknown word.

    If `pairs` is None, the anchors are the words of both vocabularies.
    """
    if pairs is None:
        rows = np.column_stack([np.arange(len(source)), target_keys.find_rows(source_keys.words)])
    else:
        word_pairs = read_pairs(pairs, "pairs", source_keys.rows, table_parameters)
        source_rows = source_keys.find_rows([pair[0] for pair in word_pairs])
        target_rows = target_keys.find_rows([pair[1] for pair in word_pairs])
        rows = np.column_stack([source_rows, target_rows])
    anchors = rows[rows.min(axis=1) >= 0]
    skipped_count = 0 if pairs is None else len(rows) - len(anchors)
    # A zero row, such as padding, has no direction.
    for side, matrix in enumerate([source, target]):
        anchors = anchors[np.isin(anchors[:, side], np.flatnonzero(matrix.any(axis=1)))]
    if not len(anchors):
        raise InputError(
            "The models share no words. Pass a dictionary as pairs (--pairs)."
            if pairs is None
            else "No pair has its first word in the source and its second word in the target."
        )
    if len(anchors) < source.shape[1]:
        warnings.warn(
            f"{len(anchors):,} pairs do not determine a rotation of {source.shape[1]} dimensions, "
            "so the vectors of other words are unreliable. Use a few thousand pairs.",
            NatmalWarning,
            stacklevel=3,
        )
    return anchors, skipped_count


def fit_rotation(source: Matrix, target: Matrix, anchors: search.IndexArray) -> Matrix:
    """Return the orthogonal matrix that best maps the source anchors to the target anchors."""
    covariance = np.zeros((source.shape[1], target.shape[1]))
    for block in iter_row_blocks((len(anchors), target.shape[1])):
        source_rows, target_rows = anchors[block].T
        # Normalization gives every pair the same weight, regardless of word frequency.
        covariance += search.normalize_rows(source[source_rows]).T @ search.normalize_rows(
            target[target_rows]
        )
    left, _, right = np.linalg.svd(covariance, full_matrices=False)
    rotation: Matrix = (left @ right).astype(np.float32)
    return rotation


def compute_anchor_cosines(source: Matrix, target: Matrix, anchors: search.IndexArray) -> Matrix:
    """Return the cosine similarity of each pair of anchor rows."""
    cosines = np.empty(len(anchors), np.float32)
    for block in iter_row_blocks((len(anchors), target.shape[1])):
        source_rows, target_rows = anchors[block].T
        cosines[block] = np.vecdot(
            search.normalize_rows(source[source_rows]), search.normalize_rows(target[target_rows])
        )
    return cosines.clip(-1, 1)
