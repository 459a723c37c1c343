"""Train/validation splits that keep duplicate rows on the same side.

A duplicate of a training row measures memorization, which inflates the validation accuracy and
miscalibrates the probabilities. Rows are therefore assigned to folds by group. The id of a group
is the index of its first row.
"""

import html
import re
import sys
import unicodedata
from collections.abc import Hashable, Iterable, Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
import regex

from natmal.text.text_batch import TextBatch
from natmal.utils.arrays import Array, Int64Array

_FOLD_COUNT = 10
_TARGET_VALIDATION_ROW_COUNT = 2_000
_TARGET_VALIDATION_CHARACTER_COUNT = 300_000
_MIN_EARLY_STOPPING_ROW_COUNT = 10
_MAX_SAMPLED_GROUP_COUNT = 5_000

_HTML_TAG = re.compile(r"<[/!]?[A-Za-z-][^<>\n]*>")
_HTML_ENTITY = re.compile(r"&#?\w+;")
_IGNORED_CHARACTERS = regex.compile(r"[\p{P}\p{Z}\p{S}\p{Cc}\p{DI}\u0300-\u036f]")
_HASH_BASE = 0x9E3779B97F4A7C15


class Fold(NamedTuple):
    """The ascending row indices of the training side and of the held-out side of a split."""

    train: Int64Array
    validation: Int64Array


def group_by_key(keys: Iterable[Hashable]) -> Int64Array:
    """Return the group id of each row, where rows with equal keys form a group."""
    first_rows: dict[Hashable, int] = {}
    return np.fromiter(map(first_rows.setdefault, keys, count()), np.int64)


def group_by_hash(hashes: Array) -> Int64Array:
    """Return the group id of each row, where rows with equal integers form a group."""
    unique_hashes, inverse = np.unique(hashes, return_inverse=True)
    first_rows = np.full(len(unique_hashes), len(hashes))
    np.minimum.at(first_rows, inverse, np.arange(len(hashes)))  # faster than a stable sort
    return first_rows[inverse]


def group_texts(texts: TextBatch, feature_groups: Int64Array | None = None) -> Int64Array:
    """Return the group id of each text, where duplicates form a group.

    Texts are duplicates if they differ only in case, white space, punctuation, symbols, accents,
    Unicode form or HTML markup. `feature_groups` groups the rows by the model's features, which
    covers stop words, truncation and custom tokenizers. The result merges both groupings.
    """
    from natmal.kernels.duplicate_groups import merge_groups

    groups = group_by_hash(_hash_normalized_texts(texts))
    if feature_groups is not None:
        merge_groups(groups, feature_groups)
    return groups


def group_feature_sets(indices: Array, indptr: Array, column_count: int) -> Int64Array:
    """Return the group id of each row of a CSR matrix without duplicate entries.

    A group has the rows with the same features, and copies that add or drop some, such as a
    retweet, a truncated text or a text with another URL. Rows without features stay separate.
    """
    from natmal.kernels.duplicate_groups import link_near_duplicates, merge_groups
    from natmal.kernels.sparse_linear import hash_rows

    indices, indptr = indices.astype(np.int32, copy=False), indptr.astype(np.int64)
    linked_rows, hashes = np.arange(len(indptr) - 1), np.zeros(len(indptr) - 1, np.uint64)
    hash_rows(indices, indptr, hashes)
    groups = np.where(np.diff(indptr) > 0, group_by_hash(hashes), linked_rows)
    frequencies = np.bincount(indices, minlength=column_count).astype(np.int32)
    last_rows, visit_markers = np.full((2, column_count), -1, np.int32)
    link_near_duplicates(indices, indptr, frequencies, last_rows, visit_markers, linked_rows)
    merge_groups(groups, linked_rows)
    return groups


def create_folds(
    fold_indices: Int64Array, class_indices: Int64Array, fold_count: int
) -> Iterator[Fold]:
    """Yield the non-empty folds, where fold `k` holds out the rows with `fold_indices == k`.

    A class whose rows would all be held out stays on the training side.
    """
    for fold_index in range(fold_count):
        validation_mask = fold_indices == fold_index
        validation_mask &= np.bincount(class_indices, ~validation_mask)[class_indices] > 0
        if validation_mask.any():
            yield Fold(np.flatnonzero(~validation_mask), np.flatnonzero(validation_mask))


def create_training_only_fold(row_count: int) -> Fold:
    """Return the fold that trains on every row."""
    return Fold(np.arange(row_count), np.arange(0))


def create_cross_validation_folds(
    texts: TextBatch, groups: Int64Array, class_indices: Int64Array, seed: int
) -> list[Fold]:
    """Return the first of ten stratified folds, until they hold out enough rows or characters."""
    first_rows = np.flatnonzero(groups == np.arange(len(groups)))
    np.random.default_rng(seed).shuffle(first_rows)
    first_rows = first_rows[np.argsort(class_indices[first_rows], kind="stable")]
    fold_indices = np.zeros(len(groups), np.int64)
    fold_indices[first_rows] = np.arange(len(first_rows)) % _FOLD_COUNT
    folds = []
    row_count = character_count = 0
    for fold in create_folds(fold_indices[groups], class_indices, _FOLD_COUNT):
        folds.append(fold)
        row_count += len(fold.validation)
        character_count += int(texts.lengths[fold.validation].sum())
        if (
            row_count >= _TARGET_VALIDATION_ROW_COUNT
            or character_count >= _TARGET_VALIDATION_CHARACTER_COUNT
        ):
            break
    return folds


def create_early_stopping_folds(
    texts: TextBatch, class_indices: Int64Array, seed: int, feature_groups: Int64Array | None = None
) -> list[Fold]:
    """Return the one fold for early stopping, or none if it is too small to rank epochs."""
    folds = create_cross_validation_folds(
        texts, group_texts(texts, feature_groups), class_indices, seed
    )
    return [fold for fold in folds[:1] if len(fold.validation) >= _MIN_EARLY_STOPPING_ROW_COUNT]


def sample_validation_fold(
    groups: Int64Array, class_indices: Int64Array, rng: np.random.Generator
) -> Fold:
    """Hold out a random tenth of the groups, except any group with over a tenth of the rows."""
    group_ids = np.unique(groups)
    sample_size = min(len(group_ids) // _FOLD_COUNT, _MAX_SAMPLED_GROUP_COUNT)
    validation_mask = np.isin(groups, rng.permutation(group_ids)[:sample_size])
    validation_mask &= np.bincount(groups)[groups] <= len(groups) / _FOLD_COUNT
    folds = create_folds(np.where(validation_mask, 0, -1), class_indices, 1)
    return next(folds, create_training_only_fold(len(groups)))


def _hash_normalized_texts(texts: TextBatch) -> Array:
    """Hash each text in case-folded NFKD form, without markup or _IGNORED_CHARACTERS.

    Each distinct character is normalized once, which is much faster than normalizing every text.
    """
    from natmal.kernels.text_hash import hash_lines

    coefficients = np.zeros((sys.maxunicode + 1, 2), np.uint64)
    hashes, start = np.zeros(len(texts), np.uint64), 0
    for block in texts.iter_blocks():
        text = _HTML_ENTITY.sub(_decode_entity, block) if "&" in block else block
        text = _HTML_TAG.sub("", text) if "<" in text else text
        code_points = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
        missing_code_points = np.empty_like(code_points)
        line_count, missing_count = hash_lines(
            code_points, coefficients, hashes[start:], missing_code_points
        )
        if missing_count:
            missing_code_points = missing_code_points[:missing_count]
            rows = [
                _compute_hash_coefficients(chr(code_point))
                for code_point in missing_code_points.tolist()
            ]
            coefficients[missing_code_points] = np.array(rows, np.uint64)
            hash_lines(code_points, coefficients, hashes[start:], missing_code_points)
        start += line_count
    for row in np.flatnonzero(hashes == 0).tolist():  # texts such as ":)" and ":(" are distinct
        hashes[row] = hash("".join(texts.lines[row].split())) % 2**64
    return hashes


def _decode_entity(match: re.Match[str]) -> str:
    return html.unescape(match[0]).replace("\n", " ")


def _compute_hash_coefficients(character: str) -> tuple[int, int]:
    """Return the multiplier and the addend that append the normalized `character` to a hash."""
    normalized = _IGNORED_CHARACTERS.sub("", unicodedata.normalize("NFKD", character).casefold())
    multiplier, addend = 1, 0
    for code_point in map(ord, normalized):
        multiplier, addend = multiplier * _HASH_BASE, addend * _HASH_BASE + code_point
    return multiplier % 2**64, addend % 2**64
