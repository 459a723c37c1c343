"""Weighted pairs of WordNet's synonyms, antonyms and inflections among a model's words."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy import sparse

from natmal.io.files import PathLike
from natmal.lexicon.pair_constraints import (
    RowPairs,
    WeightedPairs,
    compute_pair_cosines,
    concatenate_pairs,
    deduplicate_pairs,
)
from natmal.lexicon.wordnet.reader import FILE_SUFFIXES, WordNetReader
from natmal.lexicon.wordnet.synset import ANTONYM, DERIVATION, SIMILAR_TO, Synset, SynsetKey
from natmal.vectors.vectors import Vectors

_INDIRECT_WEIGHT = 0.5  # For a similar adjective, a derived word, or a synonym of an antonym.
_MIN_WEIGHT = 0.05
_MIN_WORD_LENGTH = 3  # WordNet lists "he" as helium and "in" as inch.
_NEGATION_PREFIXES = ("un", "in", "im", "il", "ir", "dis", "non")
_PERSON_FILE_NUMBER = 18  # The lexicographer file noun.person.
_GENDER_TERM = re.compile(r"\b((fe)?male|(wo)?m[ae]n|brother|sister|son|daughter)\b")


def load_wordnet_pairs(
    vectors: Vectors, wordnet_dir: PathLike | None, mean_cosine: float
) -> tuple[WeightedPairs, WeightedPairs]:
    """Return the synonym and antonym pairs, and each inflected form with its nearest lemma.

    If two words are no closer than `mean_cosine`, the corpus probably uses one of them in another
    sense: "james" is rarely a form of "jam". Such a pair gets a lower weight.
    """

    def compute_relative_cosines(rows: RowPairs) -> Any:
        return (compute_pair_cosines(vectors.matrix, rows) - mean_cosine) / (1 - mean_cosine)

    reader = WordNetReader(wordnet_dir)
    rows, weights = compute_weighted_pairs(reader, vectors.words)
    confidence = np.where(weights > 0, np.clip(0.4 + 3 * compute_relative_cosines(rows), 0.1, 1), 1)

    candidate_rows = _find_inflection_rows(reader, vectors)
    candidates = WeightedPairs(candidate_rows, 4 * compute_relative_cosines(candidate_rows))
    candidates = candidates.select(np.argsort(-candidates.weights, kind="stable"))
    nearest_indices = np.unique(candidates.rows[:, 0], return_index=True)[1]
    inflection_rows, fractions = candidates.select(nearest_indices)
    inflections = WeightedPairs(inflection_rows, np.minimum(fractions, 1)).select(fractions > 0)
    return WeightedPairs(rows, weights * confidence), inflections


def find_negations(words: Sequence[str], pairs: WeightedPairs) -> RowPairs:
    """Return the antonyms that differ by a prefix, unprefixed word first: aware and unaware."""
    negations = [
        (base_row, negated_row)
        for pair in pairs.rows[pairs.weights < 0].tolist()
        for base_row, negated_row in (pair, pair[::-1])
        if words[negated_row] in (prefix + words[base_row] for prefix in _NEGATION_PREFIXES)
    ]
    return np.array(negations, np.intp).reshape(-1, 2)


def compute_weighted_pairs(reader: WordNetReader, words: Sequence[str]) -> WeightedPairs:
    """Return the synonyms and antonyms among `words`, weighted by the frequency of their senses.

    A pair that is both gets the weight with the larger magnitude.
    """
    word_rows = {word: row for row, word in enumerate(words)}
    sense_weights = {word: _compute_sense_weights(reader, word) for word in words}
    synset_columns: dict[SynsetKey, int] = {}
    membership_entries = [
        (word_rows[word], synset_columns.setdefault(key, len(synset_columns)), weight)
        for word, weights in sense_weights.items()
        if len(word) >= _MIN_WORD_LENGTH
        for key, weight in weights.items()
    ]
    membership = _create_sparse_matrix(membership_entries, (len(words), len(synset_columns)))

    # Derived words share a root, as "decide" and "decision" do.
    related_edges = [
        (synset.key, pointer.target_key)
        for tag in ("v", "a")
        for synset in reader.scan_synsets(tag, DERIVATION, synset_columns)
        for pointer in synset.get_lemma_pointers(DERIVATION)
    ]
    antonym_edges, direct_entries = [], []
    for synset in (synset for tag in FILE_SUFFIXES for synset in reader.scan_synsets(tag, ANTONYM)):
        related_edges += [(synset.key, key) for key in synset.get_related_keys(SIMILAR_TO)]
        for lemma in synset.lemmas:
            for antonym_synset, antonym in reader.find_antonyms(synset, lemma):
                if _is_gendered_person(synset) or _is_gendered_person(antonym_synset):
                    continue
                antonym_edges.append((synset.key, antonym_synset.key))
                first, second = lemma.lower(), antonym.lower()
                weight = sense_weights.get(first, {}).get(synset.key, 0)
                weight *= sense_weights.get(second, {}).get(antonym_synset.key, 0)
                if weight:
                    direct_entries.append((word_rows[first], word_rows[second], weight**0.5))

    related = _create_adjacency_matrix(related_edges, synset_columns)
    opposed = _create_adjacency_matrix(antonym_edges, synset_columns)
    direct_antonyms = _create_sparse_matrix(direct_entries, (len(words), len(words)))
    synonyms = _extract_pairs(
        membership @ membership.T + _INDIRECT_WEIGHT * membership @ related @ membership.T
    )
    antonyms = _extract_pairs(
        direct_antonyms + _INDIRECT_WEIGHT * membership @ opposed @ membership.T
    )
    pairs = concatenate_pairs([WeightedPairs(antonyms.rows, -antonyms.weights), synonyms])
    return deduplicate_pairs(pairs.select(np.argsort(-np.abs(pairs.weights), kind="stable")))


def _is_gendered_person(synset: Synset) -> bool:
    """WordNet lists king and queen as antonyms, but they differ only in gender and stay close."""
    is_person = synset.lexicographer_file_number == _PERSON_FILE_NUMBER
    return is_person and bool(_GENDER_TERM.search(synset.definition))


def _find_inflection_rows(reader: WordNetReader, vectors: Vectors) -> RowPairs:
    word_rows = vectors.key_to_index
    rows = [
        (word_rows[form], word_rows[lemma])
        for form, lemma in reader.find_inflections(vectors.words)
        if lemma in word_rows
    ]
    return np.array(rows, np.intp).reshape(-1, 2)


def _compute_sense_weights(reader: WordNetReader, word: str) -> dict[SynsetKey, float]:
    """Return a weight for each sense of `word`, decreasing from 1 for the most frequent.

    WordNet orders the senses of each part of speech by frequency. The part of speech in which a
    word has the most senses tends to be its most frequent one.
    """
    frequencies = {
        key: len(keys) ** 0.5 / rank**1.5
        for keys in (reader.find_synset_keys(word, tag) for tag in FILE_SUFFIXES)
        for rank, key in enumerate(keys, 1)
    }
    max_frequency = max(frequencies.values(), default=1)
    return {key: (frequency / max_frequency) ** 0.5 for key, frequency in frequencies.items()}


def _create_sparse_matrix(entries: Sequence[tuple[int, int, float]], shape: tuple[int, int]) -> Any:
    rows, columns, values = np.array(entries).reshape(-1, 3).T
    return sparse.csr_array((values, (rows.astype(np.intp), columns.astype(np.intp))), shape)


def _create_adjacency_matrix(
    edges: Sequence[tuple[SynsetKey, SynsetKey]], synset_columns: Mapping[SynsetKey, int]
) -> Any:
    """Return a symmetric matrix with a 1 for each edge between two of `synset_columns`."""
    entries = {
        (synset_columns[source], synset_columns[target], 1.0)
        for source, target in edges
        if source in synset_columns and target in synset_columns
    }
    matrix = _create_sparse_matrix(list(entries), (len(synset_columns), len(synset_columns)))
    return matrix.maximum(matrix.T)


def _extract_pairs(weight_matrix: Any) -> WeightedPairs:
    upper_triangle = sparse.triu(weight_matrix.maximum(weight_matrix.T), 1)
    rows = np.column_stack([upper_triangle.row, upper_triangle.col]).astype(np.intp)
    pairs = WeightedPairs(rows, np.minimum(upper_triangle.data, 1).astype(np.float32))
    return pairs.select(pairs.weights > _MIN_WEIGHT)
