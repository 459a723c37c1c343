"""Groups of words or items, from a mapping, a sequence, a data frame or a file."""

import os
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from typing import Any

from natmal.datasets.labels import LabelParameters, canonicalize_labels
from natmal.datasets.word_tables import are_category_names, create_comment_predicate
from natmal.errors import InputError
from natmal.io.files import PathLike
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.reader import read_tables
from natmal.io.tabular.records import read_frame
from natmal.io.tabular.schema import LABEL_NAMES, TableSchema
from natmal.io.tabular.table import Table, format_cell, normalize_name
from natmal.io.tabular.writer import unescape_formula_cell
from natmal.text.validation import is_token_list
from natmal.utils.formatting import format_count
from natmal.utils.values import is_data_frame

type Groups = Mapping[Any, Any] | Iterable[Any] | PathLike

_KEY_NAMES = ("word", "key", "item", "item id", "id", "단어")
_GROUP_NAMES = ("group", "label", "cluster", "그룹", *sorted(LABEL_NAMES))


def read_groups(
    source: Groups,
    keys: Sequence[str],
    vocabulary: Container[str],
    parameters: TableParameters | None = None,
) -> list[tuple[str, str]]:
    """Return (key, group) pairs. A plain sequence has a group for each of `keys`."""
    pairs: Iterable[Any]
    if isinstance(source, str | os.PathLike):
        pairs = list(_read_group_file(source, vocabulary, parameters or TableParameters()))
        pairs = _merge_rare_spellings(pairs)
    elif is_data_frame(source):
        pairs = _iter_table_pairs(read_frame(source))
    elif hasattr(source, "items"):  # a pandas Series too
        items = source.items()
        pairs = (
            pair
            for name, value in items
            for pair in (
                [(key, name) for key in value] if is_token_list(value) else [(name, value)]
            )
        )
    else:
        pairs = list(source) if isinstance(source, Iterable) else []
        if not (pairs and all(is_token_list(pair) and len(pair) == 2 for pair in pairs)):
            if len(pairs) != len(keys):
                raise InputError(
                    f"groups must be a file, a mapping, or a list of {len(keys):,} group names."
                )
            pairs = zip(keys, pairs, strict=True)
    return [(format_cell(key), name) for key, group in pairs if (name := format_cell(group))]


def _merge_rare_spellings(pairs: list[tuple[str, str]]) -> Iterable[tuple[str, object]]:
    """Merge rare variants of group names, as for labels. Ambiguous names stay as written."""
    try:
        names = canonicalize_labels([group for _, group in pairs], LabelParameters(), str)
    except InputError:
        return pairs
    return ((key, name or group) for (key, group), name in zip(pairs, names, strict=True))


def _read_group_file(
    path: PathLike, vocabulary: Container[str], parameters: TableParameters
) -> Iterator[tuple[str, str]]:
    def is_header(rows: Sequence[Sequence[str]], index: int) -> bool:
        cells = rows[index]
        name_count = sum(normalize_name(cell) in _KEY_NAMES + _GROUP_NAMES for cell in cells)
        return name_count > (cells[0] in vocabulary) or (index == 0 and are_category_names(cells))

    schema = TableSchema(
        column_names=_KEY_NAMES + _GROUP_NAMES,
        min_width=2,
        has_text=False,
        is_header=is_header,
        is_record=lambda cells: sum(map(bool, cells)) > 1,
        is_comment=create_comment_predicate(vocabulary),
    )
    tables = [table for table in read_tables(path, schema, parameters) if len(table.columns) > 1]
    if not tables:
        raise InputError(
            f"{path} is not a table of groups: expected a word and a group in each row."
        )
    for table in tables if tables[0].sheet_name is None else tables[:1]:
        for key, group in _iter_table_pairs(table):
            yield (
                key if key in vocabulary else unescape_formula_cell(key),
                unescape_formula_cell(group),
            )


def _iter_table_pairs(table: Table) -> Iterator[tuple[str, str]]:
    key_index, group_index = (
        next((index for index in map(table.find_column, names) if index is not None), None)
        for names in (_KEY_NAMES, _GROUP_NAMES)
    )
    if (key_index is None or group_index is None) and len(table.columns) != 2:
        raise InputError(
            f"{table.name} has {format_count(len(table.columns), 'column')}. "
            'Expected 2 columns, or a header with "word" and "group".'
        )
    key_index = int(group_index == 0) if key_index is None else key_index
    group_index = 1 - key_index if group_index is None else group_index
    for line, cells in table:
        if any(cells[len(table.columns) :]):
            raise InputError(
                f"{table.name}, line {line:,} has more than {len(table.columns)} cells."
            )
        yield (cells[key_index] or "").strip(), (cells[group_index] or "").strip()
