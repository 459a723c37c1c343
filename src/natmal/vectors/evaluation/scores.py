"""Scores on analogy and similarity sets, with coverage and confidence intervals."""

import math
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, pairwise, starmap

import numpy as np
from numpy.typing import NDArray

from natmal.datasets.evaluation_sets import AnalogySet, SimilaritySet
from natmal.utils.arrays import BoolArray, Matrix
from natmal.vectors import search
from natmal.vectors.evaluation import analogies
from natmal.vectors.storage.matrix_storage import Storage

_Z_95 = 1.96  # the two-sided 95% quantile of the standard normal distribution


@dataclass(frozen=True)
class Score:
    """The result of `Vectors.evaluate` for one set or section.

    Attributes
    ----------
    name : str
        The name of the set or section.
    kind : {"analogy", "similarity"}
        The kind of set.
    score : float or None
        The accuracy on the answered questions, or Spearman's rho. None if it is undefined.
    answered : int
        The number of items whose words all have vectors.
    total : int
        The number of items.
    interval : tuple of (float, float) or None
        The 95% confidence interval of `score`.
    sections : list of Score
        The scores of the named sections of an analogy set.

    Examples
    --------
    >>> from natmal import Vectors
    >>> (score,) = Vectors(["cat"], [[1.0]]).evaluate("simlex999")
    >>> score.kind, score.answered, score.total
    ('similarity', 0, 999)
    """

    name: str
    kind: str
    score: float | None
    answered: int
    total: int
    interval: tuple[float, float] | None
    sections: list[Score] = field(default_factory=list)


def score_analogy_set(
    analogy_set: AnalogySet, keys: Sequence[str], matrix: Matrix, normalize: Callable[[str], str]
) -> Score:
    """Return the accuracy of the vectors `matrix`, whose words are `keys`, on an analogy set."""
    sections = analogy_set.sections
    words = list(chain.from_iterable(chain.from_iterable(sections.values())))
    rows, canonical_rows = _match_words(words, keys, normalize)
    questions = rows.reshape(-1, 4)
    is_answered = questions.min(axis=1) >= 0
    is_correct = np.zeros(len(questions), bool)
    is_correct[is_answered] = analogies.score_analogies(
        questions[is_answered], matrix, canonical_rows
    )
    pair_ids = questions[:, 2] * len(keys) + questions[:, 3]

    def create_score(name: str, span: slice, section_scores: list[Score]) -> Score:
        mask = is_answered[span]
        outcomes, cluster_ids = is_correct[span][mask], pair_ids[span][mask]
        accuracy = float(outcomes.mean()) if len(outcomes) else None
        interval = _compute_wilson_interval(outcomes, cluster_ids) if len(outcomes) else None
        return Score(name, "analogy", accuracy, len(outcomes), len(mask), interval, section_scores)

    boundaries = np.cumsum([0, *map(len, sections.values())]).tolist()
    spans = zip(sections, starmap(slice, pairwise(boundaries)), strict=True)
    section_scores = [create_score(name, span, []) for name, span in spans if name]
    return create_score(analogy_set.name, slice(None), section_scores)


def score_similarity_set(
    similarity_set: SimilaritySet,
    keys: Sequence[str],
    storage: Storage,
    normalize: Callable[[str], str],
    compose_words: Callable[[list[str]], Matrix],
) -> Score:
    """Return the rank correlation of the ratings in a set with the cosine similarities.

    `compose_words` returns the vectors of out-of-vocabulary words, or zeros where there are none.
    """
    pairs = similarity_set.pairs
    words = [word for pair in pairs for word in pair[:2]]
    rows = _match_words(words, keys, normalize)[0]
    matrix = compose_words(words)
    matrix[rows >= 0] = storage[rows[rows >= 0]]
    is_answered = ((rows >= 0) | matrix.any(axis=1)).reshape(-1, 2).all(axis=1)
    first, second = (search.normalize_rows(matrix[side::2][is_answered]) for side in (0, 1))
    ratings = np.array([rating for _, _, rating in pairs])[is_answered]
    rho = _compute_spearman_rho(ratings, np.vecdot(first, second))
    interval = None if rho is None else _compute_rho_interval(rho, len(ratings))
    return Score(similarity_set.name, "similarity", rho, len(ratings), len(pairs), interval)


def _compute_wilson_interval(
    outcomes: BoolArray, cluster_ids: search.IndexArray
) -> tuple[float, float]:
    """Return the Wilson interval at the effective sample size of clustered outcomes.

    A set asks for the same word pair dozens of times, and those outcomes are correlated.
    """
    accuracy = float(outcomes.mean())
    cluster_indices = np.unique(cluster_ids, return_inverse=True)[1]
    residuals = np.bincount(cluster_indices, outcomes - accuracy)
    variance = float(residuals @ residuals) / len(outcomes) ** 2
    effective_size = (
        min(len(outcomes), accuracy * (1 - accuracy) / variance) if variance else len(residuals)
    )
    correction = _Z_95**2 / effective_size
    center = (accuracy + correction / 2) / (1 + correction)
    margin = math.sqrt(correction * accuracy * (1 - accuracy) + correction**2 / 4)
    margin /= 1 + correction
    return max(0.0, min(accuracy, center - margin)), min(1.0, max(accuracy, center + margin))


def _compute_spearman_rho(*samples: NDArray[np.floating]) -> float | None:
    # Importing scipy.stats would take longer than the whole evaluation.
    ranks = []
    for sample in samples:
        _, indices, tie_counts = np.unique(sample, return_inverse=True, return_counts=True)
        if len(tie_counts) < 2:
            return None
        ranks.append((tie_counts.cumsum() - tie_counts / 2)[indices])
    return float(np.corrcoef(ranks)[0, 1])


def _compute_rho_interval(rho: float, sample_size: int) -> tuple[float, float]:
    """Return the interval by Fisher's transformation, with Bonett and Wright's standard error."""
    if sample_size <= 3:
        return -1.0, 1.0
    center = math.atanh(rho * sample_size / (sample_size + 1) if abs(rho) > 1 - 1e-12 else rho)
    margin = _Z_95 * math.sqrt((1 + rho**2 / 2) / (sample_size - 3))
    return min(rho, math.tanh(center - margin)), max(rho, math.tanh(center + margin))


def _match_words(
    words: list[str], keys: Sequence[str], normalize: Callable[[str], str]
) -> tuple[search.IndexArray, search.IndexArray]:
    """Return the canonical row of each word (or -1), and the canonical row of each key.

    As in gensim, words are compared in upper case, and the most frequent variant is canonical.
    """
    first_rows: dict[str, int] = {}
    canonical_rows = np.fromiter(
        map(first_rows.setdefault, _fold_case(keys), range(len(keys)), strict=True), np.intp
    )
    distinct_words = list(set(words))
    rows = dict(zip(distinct_words, map(first_rows.get, _fold_case(distinct_words)), strict=True))
    for word in [word for word, row in rows.items() if row is None]:
        (normalized,) = _fold_case([normalize(word)])
        rows[word] = first_rows.get(normalized, -1)
    return np.fromiter(map(rows.get, words), np.intp), canonical_rows


def _fold_case(words: Iterable[str]) -> list[str]:
    return [unicodedata.normalize("NFC", word).upper() for word in words]
