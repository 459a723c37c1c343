"""`refine`: move synonyms together and antonyms apart, without changing other words."""

import logging
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np

from natmal.datasets.word_pairs import Pairs, read_pairs
from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io.files import PathLike
from natmal.io.tabular.parameters import TableParameters
from natmal.lexicon.counter_fitting import compute_mean_cosine, counter_fit
from natmal.lexicon.pair_constraints import (
    NO_PAIRS,
    RowPairs,
    WeightedPairs,
    compute_pair_cosines,
    concatenate_pairs,
    deduplicate_pairs,
    match_pairs,
)
from natmal.parameters import (
    BOOLEAN,
    PATH,
    create_float_constraint,
    declare_parameter,
    format_parameter_name,
)
from natmal.utils.arrays import Matrix
from natmal.vectors.validation import check_vectors
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class RefineParameters(TableParameters):
    """The parameters that `refine` and `natmal refine` share."""

    wordnet: bool = declare_parameter(False, BOOLEAN, "use the synonyms and antonyms of WordNet")
    wordnet_dir: PathLike | None = declare_parameter(
        None, PATH, "use the WordNet database in this directory or zip (default: the installed one)"
    )
    pull: float = declare_parameter(
        1.0, create_float_constraint(0, 20), "strength of the attraction between synonyms"
    )
    push: float = declare_parameter(
        2.0, create_float_constraint(0, 20), "strength of the repulsion between antonyms"
    )


@dataclass(frozen=True)
class PairReport:
    """Statistics for the synonyms or the antonyms of a `Refinement`.

    Attributes
    ----------
    pairs : int
        The number of distinct pairs that were used.
    skipped : int
        The number of user-supplied pairs that contain a word outside the vocabulary.
    before, after : float or None
        The mean cosine of the used pairs before and after refinement. None if there are no pairs.
    """

    pairs: int
    skipped: int
    before: float | None
    after: float | None


@dataclass(frozen=True, eq=False)
class Refinement:
    """The result of `refine`.

    Attributes
    ----------
    vectors : Vectors
        The refined vectors.
    synonyms, antonyms : PairReport
        Statistics for each kind of pair.
    moved : int
        The number of words whose vectors changed. All other vectors are bit-identical.
    """

    vectors: Vectors
    synonyms: PairReport
    antonyms: PairReport
    moved: int


def refine(
    vectors: Vectors,
    *,
    synonyms: Pairs | None = None,
    antonyms: Pairs | None = None,
    exclude: Pairs | None = None,
    **parameters: Any,
) -> Refinement:
    """Move synonyms together and antonyms apart by counter-fitting.

    Parameters
    ----------
    vectors : Vectors
        The vectors to refine. They are not modified.
    synonyms, antonyms : path, iterable, mapping, data frame or None, default=None
        Word pairs: a file, an iterable of files and pairs, a mapping from each word to one or more
        words, or a data frame with two columns. They take precedence over WordNet's pairs. A pair
        that is in both counts as antonyms, with a warning.
    exclude : path, iterable, mapping, data frame or None, default=None
        Pairs that must not be used, such as those of a test set.
    wordnet : bool, default=False
        Whether to use the synonyms and antonyms of WordNet.
    wordnet_dir : str, path-like or None, default=None
        A directory or zip archive that contains the WordNet database. It implies `wordnet=True`.
        None uses the installed database.
    pull : float, default=1.0
        The strength of the attraction between synonyms, from 0 to 20.
    push : float, default=2.0
        The strength of the repulsion between antonyms, from 0 to 20.
    encoding : str or None, default=None
        The encoding of the pair files. None detects it, as for the next three parameters.
    delimiter : str or None, default=None
        The cell separator: any string, "tab" or "space".
    header : bool or None, default=None
        Whether the first row contains column names.
    records_path : str or None, default=None
        The key of the records in nested JSON, such as "data.items".

    Returns
    -------
    Refinement
        The refined vectors, and statistics for the pairs.

    Raises
    ------
    SettingError
        If there is no source of pairs, or if a parameter is out of range.
    InputError
        If the pairs or WordNet cannot be read, or if no pair is usable with `vectors`.

    Examples
    --------
    >>> from natmal import Vectors, refine
    >>> vectors = Vectors(["good", "bad", "sofa"], [[1, 0.2], [1, -0.2], [0, 1]])
    >>> result = refine(vectors, antonyms=[("good", "bad")])
    >>> result.moved, result.antonyms.after < result.antonyms.before
    (2, True)
    """
    config = RefineParameters(**parameters)
    uses_wordnet = config.wordnet or config.wordnet_dir is not None
    check_vectors(vectors)
    if not uses_wordnet and synonyms is None and antonyms is None:
        raise SettingError(
            f"Set at least one of {format_parameter_name('wordnet')}, "
            f"{format_parameter_name('synonyms')} and {format_parameter_name('antonyms')}."
        )
    vectors.check_finite()
    matrix = vectors.matrix
    antonym_pairs, skipped_antonym_count = _load_user_pairs(vectors, antonyms, "antonyms", config)
    synonym_pairs, skipped_synonym_count = _load_user_pairs(vectors, synonyms, "synonyms", config)
    _warn_conflicting_pairs(vectors, antonym_pairs, synonym_pairs)
    excluded_rows = _find_rows(vectors, _read_word_pairs(vectors, exclude, "exclude", config))
    excluded_pairs = _assign_weight(excluded_rows[excluded_rows.min(axis=1) >= 0], 0)

    mean_cosine, is_nonzero = compute_mean_cosine(matrix), np.asarray(matrix.any(axis=1))
    # The order sets the precedence: a pair keeps the weight of its first occurrence.
    user_pairs = concatenate_pairs([excluded_pairs, antonym_pairs, synonym_pairs])
    wordnet_pairs, inflections, negations = NO_PAIRS, NO_PAIRS, NO_PAIRS.rows
    if uses_wordnet:
        from natmal.lexicon.wordnet.pairs import find_negations, load_wordnet_pairs

        wordnet_pairs, inflections = load_wordnet_pairs(vectors, config.wordnet_dir, mean_cosine)
        is_overridden = match_pairs(wordnet_pairs.rows, user_pairs.rows)
        is_usable = ~is_overridden & is_nonzero[wordnet_pairs.rows].all(axis=1)
        wordnet_pairs = wordnet_pairs.select(is_usable)
        negations = find_negations(vectors.words, wordnet_pairs)
    pairs = deduplicate_pairs(concatenate_pairs([user_pairs, wordnet_pairs]))
    pairs = pairs.select((pairs.weights != 0) & is_nonzero[pairs.rows].all(axis=1))
    if not len(pairs.rows):
        hint = " WordNet contains English words, in lowercase." if uses_wordnet else ""
        raise InputError(
            "There is no pair to use with these vectors. A pair needs two different words whose "
            f"vectors are not zero.{hint}"
        )

    fitted = counter_fit(
        matrix, pairs, inflections, negations, mean_cosine, config.pull, config.push
    )
    synonym_report, antonym_report = (
        _create_report(pairs.rows[pairs.weights * sign > 0], skipped_count, matrix, fitted)
        for sign, skipped_count in [(1, skipped_synonym_count), (-1, skipped_antonym_count)]
    )
    metadata = {
        "wordnet": uses_wordnet,
        "pull": float(config.pull),
        "push": float(config.push),
        "synonyms": synonym_report.pairs,
        "antonyms": antonym_report.pairs,
    }
    moved_count = int((fitted != matrix).any(axis=1).sum())
    if vectors.subwords:
        logger.info("The n-gram vectors are unchanged, so out-of-vocabulary words are not refined.")
    # Counter-fitting keeps the axes and the norms, so LSA's weights apply to the result.
    refined_vectors = vectors.replace_fields(
        matrix=fitted,
        settings=vectors.settings | {"refined": metadata},
        latent=vectors.latent,
        copy=False,
    )
    return Refinement(refined_vectors, synonym_report, antonym_report, moved_count)


def _load_user_pairs(
    vectors: Vectors, source: Pairs | None, parameter_name: str, parameters: TableParameters
) -> tuple[WeightedPairs, int]:
    """Return the pairs whose words are in the vocabulary, and the number of the other pairs."""
    word_pairs = list(dict.fromkeys(_read_word_pairs(vectors, source, parameter_name, parameters)))
    rows = _find_rows(vectors, word_pairs)
    is_in_vocabulary = rows.min(axis=1) >= 0
    missing_words = dict.fromkeys(word_pairs[i][j] for i, j in np.argwhere(rows < 0)[:20])
    examples = ", ".join(repr(word[:40]) for word in list(missing_words)[:5])
    if source is not None and not is_in_vocabulary.any():
        reason = f"The vocabulary lacks {examples}." if word_pairs else "They contain no pair."
        raise InputError(f"None of the {parameter_name} can be used. {reason}")
    if missing_words:
        logger.info(f"Among the {parameter_name}, the vocabulary lacks {examples}.")
    usable_rows = rows[is_in_vocabulary & (rows[:, 0] != rows[:, 1])]
    pairs = _assign_weight(usable_rows, 1 if parameter_name == "synonyms" else -1)
    return deduplicate_pairs(pairs), int((~is_in_vocabulary).sum())


def _read_word_pairs(
    vectors: Vectors, source: Pairs | None, parameter_name: str, parameters: TableParameters
) -> list[tuple[str, str]]:
    if source is None:
        return []
    return read_pairs(source, parameter_name, vectors.key_to_index, parameters)


def _find_rows(vectors: Vectors, word_pairs: list[tuple[str, str]]) -> RowPairs:
    return vectors.indices([word for pair in word_pairs for word in pair]).reshape(-1, 2)


def _assign_weight(rows: RowPairs, weight: float) -> WeightedPairs:
    return WeightedPairs(rows, np.full(len(rows), weight, np.float32))


def _warn_conflicting_pairs(
    vectors: Vectors, antonym_pairs: WeightedPairs, synonym_pairs: WeightedPairs
) -> None:
    conflicts = antonym_pairs.rows[match_pairs(antonym_pairs.rows, synonym_pairs.rows)]
    if len(conflicts):
        example = " and ".join(repr(vectors.words[row]) for row in conflicts[0])
        warnings.warn(
            f"Pairs that are in both synonyms and antonyms count as antonyms: {len(conflicts):,}, "
            f"such as {example}.",
            NatmalWarning,
            stacklevel=3,
        )


def _create_report(
    rows: RowPairs, skipped_count: int, original: Matrix, fitted: Matrix
) -> PairReport:
    before, after = (
        float(compute_pair_cosines(matrix, rows).mean()) if len(rows) else None
        for matrix in (original, fitted)
    )
    return PairReport(len(rows), skipped_count, before, after)
