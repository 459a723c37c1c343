"""Parsing of CSV and TSV as users write them, with stray quotation marks and extra delimiters."""

import csv
from collections import deque
from collections.abc import Iterable, Iterator

from natmal.io.lines import MAX_ROW_CHARACTERS
from natmal.io.tabular.dialect import WHITE_SPACE, CsvDialect
from natmal.io.tabular.table import RawRow, RowError, is_numeric
from natmal.parameters import format_parameter_name

MAX_MULTILINE_CHARACTERS = 10_000_000  # bounds the search for a closing quotation mark
_MIN_SUSPICIOUS_LINE_COUNT = 10


class DelimitedReader:
    """Yields each row's line number and cells. A stray quotation mark never merges rows."""

    def __init__(self, name: str, lines: Iterable[str], dialect: CsvDialect) -> None:
        self._name, self._lines, self._dialect = name, iter(lines), dialect
        self._lookahead: deque[str] = deque()  # lines returned by a failed search
        self._has_multiline_cells = dialect.is_explicit

    def __iter__(self) -> Iterator[RawRow]:
        number, dialect, lookahead = 1, self._dialect, self._lookahead
        delimiter, width, overflow = dialect.delimiter, dialect.width, dialect.overflow_index
        while (line := lookahead.popleft() if lookahead else next(self._lines, None)) is not None:
            line_count = 1
            if delimiter == WHITE_SPACE:
                cells = self._split_at_white_space(line)
            else:
                cells = line.split(delimiter)
                if (
                    '"' in line
                    and len(delimiter) == 1
                    and (dialect.is_quoted or len(cells) != width)
                ):
                    cells, line_count = self._parse_quoted_row(number, line, cells)
            if overflow is not None and "".join(cells[width:]).strip():
                end = overflow + len(cells) - width + 1
                cells[overflow:end] = [delimiter.join(cells[overflow:end])]
            yield number, cells
            number += line_count

    def _split_at_white_space(self, line: str) -> list[str]:
        line, width = line.strip(), self._dialect.width
        if 0 < line.count("\t") >= width - 1 and self._dialect.overflow_index is None:
            return [cell.strip('"') or cell for cell in line.split("\t")]
        cells = self._parse_row([line]) if '"' in line else []
        return cells if len(cells) == width else line.split() or [""]

    def _parse_quoted_row(self, number: int, line: str, raw: list[str]) -> tuple[list[str], int]:
        """Return the cells of the row that starts with `line`, and its number of lines."""
        width, lines = self._dialect.width, [line]
        cells = self._parse_row(self._iter_continuation(lines))
        is_valid = len(cells) == width or not "".join(cells[width:] or "?").strip()
        is_usable = cells and (is_valid or len(raw) != width)
        if is_usable and (len(lines) == 1 or not self._are_separate_rows(number, lines)):
            return cells, len(lines)
        self._lookahead.extendleft(reversed(lines[1:]))
        # Typed files pad a closing quotation mark with spaces, or escape one with a backslash.
        for escape in (None, "\\") if len(raw) != width else ():
            if len(cells := self._parse_row([line], strict=False, escape=escape)) == width:
                return cells, 1
        return raw, 1

    def _parse_row(
        self, lines: Iterable[str], strict: bool = True, escape: str | None = None
    ) -> list[str]:
        delimiter = self._dialect.delimiter
        reader = csv.reader(
            lines, delimiter=delimiter, skipinitialspace=True, strict=strict, escapechar=escape
        )
        previous_limit = csv.field_size_limit(MAX_ROW_CHARACTERS)  # process-wide, so restore it
        try:
            return next(reader)
        except csv.Error:
            return []
        finally:
            csv.field_size_limit(previous_limit)

    def _iter_continuation(self, lines: list[str]) -> Iterator[str]:
        """Yield `lines[0]` and the lines after it, appending each to `lines`."""
        yield lines[0] + "\n"
        lookahead, size = self._lookahead, 0
        while size < MAX_MULTILINE_CHARACTERS:
            if (line := lookahead.popleft() if lookahead else next(self._lines, None)) is None:
                return
            lines.append(line)
            size += len(line) + 1
            yield line + "\n"

    def _are_separate_rows(self, number: int, lines: list[str]) -> bool:
        """Return whether the lines between two quotation marks are rows and not one cell."""
        dialect = self._dialect
        rows = [line.split(dialect.delimiter) for line in lines if line]
        full_rows = [row for row in rows if len(row) == dialect.width]
        if 2 * sum(map(all, full_rows)) <= len(rows):
            full_rows = []  # the commas end lines of prose
        is_suspicious = len(full_rows) >= max(_MIN_SUSPICIOUS_LINE_COUNT, 0.8 * len(rows))
        if dialect.width > 1 and (is_suspicious or len(full_rows) == len(rows)):
            # A text may contain delimiters, but not tabs, or a number or a label in one position,
            # on every line.
            if dialect.delimiter == "\t" and len(rows) > 2 and all(map(all, rows)):
                return True
            for column in zip(*full_rows, strict=True):
                if all(cell in dialect.labels or is_numeric(cell) for cell in column):
                    return True
        if dialect.width == 1:  # every line fits, so compare with the rows before it
            is_suspicious &= number > _MIN_SUSPICIOUS_LINE_COUNT and len(rows) == len(lines)
        if is_suspicious and not self._has_multiline_cells:
            raise RowError(
                f"{self._name}: the quotation marks on lines {number:,} and "
                f"{number + len(lines) - 1:,} enclose lines that look like rows. Remove them if "
                f"they are stray, or set {format_parameter_name('delimiter')} to read one cell."
            )
        self._has_multiline_cells = True
        return False
