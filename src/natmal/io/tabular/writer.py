"""Writing of CSV and TSV files that a spreadsheet opens without running any cell."""

import csv
import io
import json
import marshal
import re
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from natmal.errors import SettingError
from natmal.io.files import (
    COMPRESSED_SUFFIXES,
    PathLike,
    open_output,
    translate_temporary_write_errors,
)
from natmal.io.tabular.records import get_list_items
from natmal.io.tabular.table import normalize_name

type Cells = Sequence[str | None]

_DELIMITERS = {".csv": ",", ".tsv": "\t"}
# A spreadsheet runs a cell that starts like this, unless it is a plain number.
_FORMULA = re.compile(r"(?![-+]?\d+(?:[.,]\d+)?(?:[eE][-+]?\d+)?\Z)(?:\s*[-=+@＝＋－＠]|[\t\r])")


def get_output_delimiter(path: PathLike) -> str:
    suffixes = [end for end in Path(str(path).lower()).suffixes if end not in COMPRESSED_SUFFIXES]
    if not suffixes or suffixes[-1] not in _DELIMITERS:
        raise SettingError(f"Cannot write {path}: the table's name must end in .csv or .tsv.")
    return _DELIMITERS[suffixes[-1]]


def write_table(path: PathLike, rows: Iterable[Cells]) -> int:
    """Write the header `rows[0]` and the other rows, and return the number of the others."""
    delimiter, row_count = get_output_delimiter(path), 0
    with open_output(path) as file:
        text = io.TextIOWrapper(file, "utf-8-sig", "replace", newline="")  # Excel needs the BOM
        try:
            writer = csv.writer(text, delimiter=delimiter)
            for row_count, cells in enumerate(rows):  # noqa: B007
                # The test of the first character avoids most matches, which are slower.
                writer.writerow(
                    [c if not c or c[0].isalnum() else _escape_formula_cell(c) for c in cells]
                )
        finally:
            text.detach()
    return row_count


def _escape_formula_cell(cell: str) -> str:
    return f"'{cell}" if _FORMULA.match(cell) else cell


def unescape_formula_cell(cell: str) -> str:
    """Remove the apostrophe that `write_table` puts before a formula."""
    return cell[1:] if cell.startswith("'") and _FORMULA.match(cell[1:]) else cell


def extend_header(columns: Sequence[str], added_columns: Iterable[str]) -> list[str]:
    """Return `columns` followed by `added_columns`, renamed where their names are taken."""
    header, used_names = list(columns), set(map(normalize_name, columns))
    for name in added_columns:
        while normalize_name(name) in used_names:
            name = f"new_{name}"
        header.append(name)
    return header


def iter_extended_rows(
    batches: Iterable[tuple[Sequence[str], Sequence[Cells], Sequence[Cells]]],
    added_columns: list[str],
) -> Iterator[Cells]:
    """Yield a header and the rows of batches of (columns, rows, cells of `added_columns`).

    The header has every column of every batch, so the rows wait in a temporary file.
    """
    positions: dict[tuple[str, int], int] = {}
    names: dict[int, str] = {}
    with tempfile.TemporaryFile() as spool:
        for columns, rows, added_rows in batches:
            occurrences, indices = Counter[str](), []
            for name in columns:
                occurrences[key := name.casefold()] += 1
                indices.append(positions.setdefault((key, occurrences[key]), len(positions)))
                names.setdefault(indices[-1], name)
            if set(map(type, chain.from_iterable(rows))) != {str}:  # marshal rejects subclasses
                rows = [list(map(_format_copied_cell, row)) for row in rows]
            batch: Any = indices, rows, added_rows
            with translate_temporary_write_errors():
                marshal.dump(marshal.dumps(batch), spool)
        size = spool.tell()
        spool.seek(0)
        yield extend_header(list(names.values()), added_columns)
        while spool.tell() < size:
            indices, rows, added_rows = marshal.loads(marshal.load(spool))
            if indices != list(range(len(names))) or set(map(len, rows)) != {len(names)}:
                records = (dict(zip(indices, row, strict=False)) for row in rows)
                rows = [list(map(record.get, range(len(names)))) for record in records]
            for row, added_cells in zip(rows, added_rows, strict=True):
                yield [*row, *added_cells]


def _format_copied_cell(cell: str | None) -> str:
    items = get_list_items(cell)
    return str(cell or "") if items is None else json.dumps(items, ensure_ascii=False)
