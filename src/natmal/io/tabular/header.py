"""The header detector: a row is skipped as a title or a header only on clear evidence."""

import re
import statistics
from collections.abc import Iterable, Iterator
from itertools import chain

from natmal.errors import InputError
from natmal.io.tabular.schema import TableSchema
from natmal.io.tabular.table import (
    MISSING_MARKERS,
    SAMPLE_ROW_COUNT,
    RawRow,
    Row,
    RowError,
    Table,
    could_be_name,
    format_row,
    is_numeric,
)
from natmal.parameters import format_parameter_name
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_count

MAX_TITLE_COUNT = 20
# Scores of the evidence that a cell or a row is a header. A veto marks a value of its column.
_VETO, _AMBIGUOUS, _CLEAR = -1000, 1, 2


class AmbiguousHeaderError(InputError):
    """The first row could be a header or a record."""


def create_table(
    name: str,
    rows: Iterable[RawRow],
    schema: TableSchema,
    header: bool | None,
    logger: RateLimitedLogger,
) -> Table:
    """Return `rows` without titles, header and blank rows. `header` overrides the detection."""
    rows, sample, blank_rows = iter(rows), list[RawRow](), list[RawRow]()
    for row in rows:
        if "".join(row[1]).strip():
            sample.append(row)
        elif len(blank_rows) < 1000 * SAMPLE_ROW_COUNT or schema.keeps_blank_rows:
            blank_rows.append(row)
        if len(sample) == SAMPLE_ROW_COUNT:
            break
    blank_lines = {line for line, _ in blank_rows}
    detector = _HeaderDetector(name, sample, blank_lines, schema) if sample else None
    start, has_header = detector.find_header(header) if detector else (0, False)
    if start:
        titles = f"{format_count(start, 'title row')} of {name}, from {format_row(sample[0][1])}"
        logger.info("Skipped title rows", f"Skipped {titles}.")
    names = sample[start][1] if has_header else None
    skipped, sample = sample[: start + has_header], sample[start + has_header :]
    width = len(names) if names else statistics.mode([len(cells) for _, cells in sample] or [1])
    filled_columns = {n for _, cells in sample for n, cell in enumerate(cells) if cell.strip()}
    is_list = len(filled_columns) < 2 and sum(map(bool, names or ())) < 2
    if keeps_blank_rows := schema.keeps_blank_rows and is_list:
        header_line = skipped[-1][0] if skipped else 0
        sample = sorted(chain(sample, (row for row in blank_rows if row[0] > header_line)))
    repeated_header = None if is_list else names  # concatenated files repeat it

    def fit_rows(rows: Iterable[RawRow]) -> Iterator[Row]:
        for line, cells in rows:
            if not (cells[-1].strip() or keeps_blank_rows or "".join(cells).strip()):
                continue
            if len(cells) == width:
                if cells != repeated_header:
                    yield line, cells
            elif not "".join(cells[width:]).strip():
                yield line, [*cells, *[None] * width][:width]
            elif schema.is_record:
                yield line, cells
            else:
                raise RowError(
                    f"{name}, line {line:,}: {len(cells)} cells in a table of "
                    f"{format_count(width, 'column')}. Put quotation marks around a text that "
                    f"contains the delimiter, or set {format_parameter_name('delimiter')}, with "
                    "which extra delimiters belong to the text."
                )

    columns = [cell.strip() for cell in names] if names else [""] * width
    return Table(name, columns, list(fit_rows(sample)), fit_rows(rows))


class _HeaderDetector:
    """Finds the header among the first non-blank rows of a table."""

    def __init__(
        self, name: str, sample: list[RawRow], blank_lines: set[int], schema: TableSchema
    ) -> None:
        self._name, self._schema, self._lines = name, schema, [line for line, _ in sample]
        self._rows = [[cell.strip() for cell in cells] for _, cells in sample]
        self._follows_blank_line = [line - 1 in blank_lines for line in self._lines]
        filled = [[index for index, cell in enumerate(row) if cell] for row in self._rows]
        self._cell_counts = list(map(len, filled))
        self._margin = min(indices[0] for indices in filled)  # the number of empty left columns
        self._spans = [indices[-1] + 1 - self._margin for indices in filled]
        self._width = statistics.median_high(self._spans[len(sample) // 2 :])

    def find_header(self, header: bool | None) -> tuple[int, bool]:
        """Return the number of title rows, and whether a header follows them."""
        schema, rows = self._schema, self._rows
        indices = range(min(len(rows), MAX_TITLE_COUNT))
        if header is None and schema.training_parameters.header is False and self._width > 1:
            header = None if schema.count_column_names(rows[0]) > 1 else False
        for index in filter(self._is_named_header, indices if header is not False else ()):
            return index, True
        if schema.is_record:  # an unrecognized header is no record, so it counts as a title
            start = next((index for index in indices if schema.is_record(rows[index])), 0)
            return start, bool(header and not start)
        start = next((index for index in indices if self._spans[index] >= self._width), 0)
        if start and header is not False and self._is_partial_header(start - 1):
            return start - 1, True
        if self._is_header_by_contrast(start) if header is None else header:
            return start, True
        return start if start and self._are_titles(start) else 0, False

    def _is_named_header(self, index: int) -> bool:
        """Return whether a row has known column names and is at the top of the table."""
        schema, row = self._schema, self._rows[index]
        name_count, cell_count = schema.count_column_names(row), self._cell_counts[index]
        is_named = schema.is_header(self._rows, index) if schema.is_header else name_count > 0
        if not is_named or self._spans[index] < min(self._width, 2):
            return False
        if schema.has_text and name_count > 1:
            return True
        record_count = sum(
            schema.is_record(self._rows[n]) if schema.is_record else size >= cell_count
            for n, size in enumerate(self._cell_counts[:index])
        )
        is_top = record_count < 2 or (self._follows_blank_line[index] and index < 6)
        has_only_names = index == 0 or name_count > 1 or all(map(could_be_name, row))
        return is_top and has_only_names and not (cell_count > 1 and self._is_record(row))

    def _is_record(self, row: list[str]) -> bool:
        """Return whether a cell recurs in its column, and no other cell is clearly a name."""
        columns = _get_columns(row, [other for other in self._rows if other != row and other[1:]])
        recurs = any(cell in values for cell, values in zip(row, columns, strict=True))
        return recurs and max(map(self._score_cell, row, columns, strict=True)) < _CLEAR

    def _is_partial_header(self, index: int) -> bool:
        """Return whether a row names every column but the last."""
        is_aligned = len(self._rows[index]) == len(self._rows[index + 1])
        has_names = 1 < self._cell_counts[index] == self._width - 1
        return is_aligned and has_names and self._score_row(index) >= _CLEAR

    def _is_header_by_contrast(self, index: int) -> bool:
        score, schema = self._score_row(index), self._schema
        if score != _AMBIGUOUS or schema.training_parameters.header:
            return score >= _AMBIGUOUS
        if self._width > 1 and schema.has_text:
            raise AmbiguousHeaderError(
                f"{self._name}, line {self._lines[index]:,}: {format_row(self._rows[index])} could "
                "be the header or the first record. Pass --header or --no-header (header=True or "
                "header=False)."
            )
        return False

    def _are_titles(self, row_count: int) -> bool:
        """Return whether the short rows above the first full one are not incomplete records."""
        values = [cell for row in self._rows[row_count:] for cell in row[self._margin :][:1]]
        return max(self._spans[:row_count]) == 1 and (
            self._follows_blank_line[row_count]
            or all(self._score_cell(r[self._margin], values) > 0 for r in self._rows[:row_count])
        )

    def _score_row(self, index: int) -> int:
        """Return the evidence that a row names the columns below it."""
        row = self._rows[index]
        columns, names = _get_columns(row, self._rows[index + 1 :]), list(filter(None, row))
        if names == list(map(str, range(len(names)))) and (len(row) == 1 or names != row[:1]):
            # pandas numbers unnamed columns. Above integers, a few such numbers can be a record.
            values = chain.from_iterable(columns)
            return _CLEAR * (len(names) > 4 or not all(value.isdecimal() for value in values))
        return sum(map(self._score_cell, row, columns, strict=True))

    def _score_cell(self, cell: str, values: list[str]) -> int:
        """Return a score that is positive if `cell` contrasts with `values`."""
        if cell in self._schema.training_labels:
            return _VETO
        values = [value.casefold() for value in values if value.casefold() not in MISSING_MARKERS]
        if (cell := cell.casefold()) in MISSING_MARKERS or not values:
            return 0
        if cell in values or is_numeric(cell):
            return _VETO
        if all(map(is_numeric, values)):
            return _CLEAR
        word_count = statistics.median(len(value.split()) for value in values)
        if len(values) >= 4 and len(set(values)) <= len(values) / 2 and word_count < 3:
            return _AMBIGUOUS  # a column of labels
        if word_count == 1 and not any(value.replace("_", "").isalpha() for value in values):
            is_id = re.search(r"\d", cell) or _get_id_pattern(cell) == _get_id_pattern(values[0])
            return -1 if is_id else _AMBIGUOUS
        if not could_be_name(cell) or cell.endswith(tuple(".!?")):
            return -1
        words = cell.replace("_", " ").split()
        if len(words) > 2 and not self._schema.count_column_names(words[-1:]):
            return 0  # a short text, unlike "customer message text"
        return int(len(values) > 1 and word_count >= 2 + len(words))


def _get_columns(row: list[str], body: list[list[str]]) -> list[list[str]]:
    """Return the non-empty cells of `body` in each column of `row`."""
    return [[other[n] for other in body if other[n:] and other[n]] for n in range(len(row))]


def _get_id_pattern(cell: str) -> str:
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d]+", "a", cell))
