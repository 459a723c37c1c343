"""Rows and columns, independent of the format that they were read from."""

import re
import textwrap
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

from natmal.errors import InputError
from natmal.utils.values import is_missing

type Row = tuple[int, Sequence[str | None]]  # a line number, and cells that are None if absent
type RawRow = tuple[int, list[str]]
SAMPLE_ROW_COUNT = 200
MISSING_MARKERS = frozenset({"", "na", "n/a", "#n/a", "nan", "null", "none", "\\n", "-", "?"})

_NUMERIC = re.compile(r"[-+($€£₩ ]*\.?\d[\d.,:/'\s+TZeE-]*[%)$€£₩]?")  # includes dates and times


class RowError(InputError):
    """A line does not fit the table, so the file may be plain text."""


class ColumnError(InputError):
    """A table lacks a column. In a workbook with other usable sheets, the sheet is skipped."""


class TypedCell(str):
    """The text of a list or a Python scalar, with the original as `value`."""

    value: object


@dataclass
class Table:
    """A table that is read once. `columns` are "" if unnamed, and grow with a new JSON key."""

    name: str
    columns: list[str]
    sample: list[Row]
    remaining_rows: Iterator[Row]
    sheet_name: str | None = None  # only in a workbook of several sheets
    delimiter: str | None = None

    def __iter__(self) -> Iterator[Row]:
        return chain(self.sample, self.remaining_rows)

    def find_column(self, column: str | int) -> int | None:
        """Return a column's index, from its name in any letter case or its number from 1."""
        column, names = str(column), list(map(normalize_name, self.columns))
        if column in self.columns:
            return self.columns.index(column)
        if normalize_name(column) in names:
            return names.index(normalize_name(column))
        number = int(column) if column.isdecimal() else 0
        return number - 1 if 1 <= number <= len(names) else None

    def require_column(self, column: str | int, advice: str) -> int:
        if (index := self.find_column(column)) is None:
            raise self.create_column_error(f'no column "{column}"', advice)
        return index

    def create_column_error(self, problem: str, advice: str) -> ColumnError:
        """Return an error that lists each column's number, name and first value."""
        message = f"{self.name} has {problem}. {advice}. Its columns are:"
        for index, name in enumerate(self.columns[:40]):
            example = textwrap.shorten("".join(self.get_sample(index)[:1]), 50, placeholder=" ...")
            message += f"\n  {index + 1}. {name or '(no name)'}: {example}"
        return ColumnError(message)

    def format_column(self, index: int) -> str:
        return f'"{self.columns[index]}"' if self.columns[index] else str(index + 1)

    def get_sample(self, index: int) -> list[str]:
        """Return the stripped, non-empty cells of a column's first rows."""
        return [text for _, cells in self.sample if (text := (cells[index] or "").strip())]


def normalize_name(name: str) -> str:
    return unicodedata.normalize("NFC", " ".join(name.replace("_", " ").split())).casefold()


def is_numeric(cell: str) -> bool:
    return bool(_NUMERIC.fullmatch(cell.strip()))


def could_be_name(cell: str) -> bool:
    return len(cell) <= 60 and len(cell.split()) <= 5 and not is_numeric(cell)


def format_cell(value: object) -> str:
    if isinstance(value, str):
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))  # a spreadsheet stores integers as floats
    return "" if is_missing(value) else str(value)


def format_row(cells: Sequence[str | None]) -> str:
    return repr(", ".join(filter(None, cells))[:80])
