"""Pairs of words from files or Python objects: synonyms, antonyms, a dictionary, or arrows."""

import logging
import os
import re
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from numbers import Integral
from typing import Any

from natmal.datasets.word_tables import are_category_names, create_comment_predicate
from natmal.errors import InputError
from natmal.io.files import PathLike
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.reader import read_tables
from natmal.io.tabular.records import convert_frame
from natmal.io.tabular.schema import TableSchema
from natmal.io.tabular.table import Table, format_row, is_numeric, normalize_name
from natmal.text.validation import is_token_list
from natmal.utils.values import is_data_frame

# A file, a list of files and pairs, a data frame, or a mapping from a word to its partners.
type Pairs = PathLike | Iterable[PathLike | tuple[str, str]] | Mapping[str, str | Iterable[str]]

_COLUMN_ROLE = re.compile(
    r"(?:(?P<words>words?|w|term|lemma|headword|source|target|단어|낱말|표제어)"
    r"|(?P<synonyms>synonyms?|유의어|동의어|비슷한 ?말)"
    r"|(?P<antonyms>antonyms?|opposites?|반의어|반대어|반대말))(?: ?\d+| [ab])?"
)
_SCORE = re.compile(r"-?\d*\.\d+")
_OPPOSITE_KINDS = {"synonyms": "antonyms", "antonyms": "synonyms"}

_logger = logging.getLogger(__name__)


def read_pairs(
    source: Pairs, kind: str, keys: Container[str] = (), parameters: TableParameters | None = None
) -> list[tuple[str, str]]:
    """Return the pairs of a `kind`, such as "synonyms". `keys` are a model's words."""
    pairs: list[tuple[str, str]] = []
    for item in _list_items(source):
        if isinstance(item, str | os.PathLike):
            if item is not source and item in keys and not os.path.exists(item):  # noqa: PTH110
                raise InputError(f"{kind} takes files, or a list of pairs of two words: [(a, b)].")
            pairs += _read_pair_file(item, kind, keys, parameters or TableParameters())
            continue
        words = list(item) if is_token_list(item) else []
        if len(words) != 2 or not all(isinstance(word, str | Integral) for word in words):
            raise InputError(f"{kind} takes files, or pairs of two words. Not {item!r:.80}.")
        pairs.append((str(words[0]), str(words[1])))
    return pairs


def _list_items(source: Any) -> list[Any]:
    if is_data_frame(source):
        return list(convert_frame(source).iter_rows())
    if hasattr(source, "items"):
        return [
            (word, partner)
            for word, partners in source.items()
            for partner in (partners if is_token_list(partners) else [partners])
        ]
    return list(source) if is_token_list(source) else [source]


def _read_pair_file(
    path: PathLike, kind: str, keys: Container[str], parameters: TableParameters
) -> Iterator[tuple[str, str]]:
    def is_header(rows: Sequence[Sequence[str]], index: int) -> bool:
        if index == 0 and len(rows) > 1 and kind not in _OPPOSITE_KINDS:  # left,right are antonyms
            is_known = [any(word in keys for word in row) for row in rows[:2]]
            if len(_get_words(rows[0])) == 2 and (
                are_category_names(rows[0]) or is_known == [False, True]
            ):
                _logger.info(f"Took {format_row(rows[0])} as the header of {path}.")
                return True
        return sum(bool(_get_role(cell)) for cell in rows[index]) >= 2

    schema = TableSchema(
        column_names=(
            "word",
            "word1",
            "단어",
        ),  # they show the delimiter where many cells are empty
        min_width=2,
        has_text=False,
        is_header=is_header,
        is_record=lambda cells: len(_get_words(cells)) == 2,
        is_comment=create_comment_predicate(keys),
    )
    for table in read_tables(path, schema, parameters):
        rows = [(line, [cell or "" for cell in cells]) for line, cells in table.sample]
        if table.sheet_name is not None:  # a workbook may have a sheet for each kind, and notes
            roles = set(map(_get_role, [table.sheet_name, *table.columns]))
            is_opposite = _OPPOSITE_KINDS.get(kind, "") in roles and kind not in roles
            if is_opposite or not any(len(_get_words(cells)) > 1 for _, cells in rows):
                _logger.info(f"Skipped {table.name}, which does not list pairs of this kind.")
                continue
        if sum(bool(_get_role(name)) for name in table.columns) >= 2:
            yield from _iter_named_pairs(table, rows, kind)
            continue
        for line, cells in rows:
            if len(words := _get_words(cells)) != 2:
                raise InputError(
                    f"{table.name}, line {line:,}: expected two words, not {format_row(cells)}. "
                    "Write a pair on each line, or name the two columns word1 and word2."
                )
            yield words[0], words[1]


def _iter_named_pairs(
    table: Table, rows: list[tuple[int, list[str]]], kind: str
) -> Iterator[tuple[str, str]]:
    """Pair the first word column with each other column that is not of the opposite kind."""
    header, opposite_kind = table.columns, _OPPOSITE_KINDS.get(kind, "")
    roles = list(map(_get_role, header))
    indices = [index for index, role in enumerate(roles) if role and role != opposite_kind]
    if len(indices) < 2:
        raise InputError(
            f"{table.name} was given as {kind}, but its header is {format_row(header)}."
        )
    # A dictionary and an arrow have a direction, whatever the order of their columns.
    is_target = [normalize_name(name).endswith(("target", "2", " b")) for name in header]
    head, *partners = sorted(indices, key=lambda index: (roles[index] != "words", is_target[index]))
    for (line, cells), (_, raw_cells) in zip(rows, table.sample, strict=True):
        if raw_cells[indices[1]] is None or any(cells[len(header) :]):
            raise InputError(
                f"{table.name}, line {line:,}: {format_row(cells)} does not fit the header."
            )
        # One table may contain both kinds, with a column that says which a row is.
        row_kinds = [_get_role(cell) for cell, role in zip(cells, roles, strict=False) if not role]
        if opposite_kind not in row_kinds and cells[head]:
            yield from ((cells[head], cells[index]) for index in partners if cells[index])


def _get_role(cell: str) -> str | None:
    match = _COLUMN_ROLE.fullmatch(normalize_name(cell))
    return match.lastgroup if match else None


def _get_words(cells: Sequence[str]) -> list[str]:
    """Return a row without its number and scores. In a row of two or beside a score, ids count."""
    filled = list(filter(None, cells))
    if len(filled) <= 2:
        return filled
    words = [cell for cell in filled if not is_numeric(cell)]
    return filled[:2] if len(words) < 2 and all(map(_SCORE.fullmatch, filled[2:])) else words
