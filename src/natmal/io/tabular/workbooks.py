"""The rows of an xlsx workbook's visible sheets."""

import re
from collections.abc import Iterator
from typing import IO, Any

from natmal.errors import InputError
from natmal.io.archives import open_zip
from natmal.io.encoding import NotTextError
from natmal.io.tabular.table import RawRow, format_cell

# calamine allocates 32 bytes for every cell of the rectangle around a sheet's values.
MAX_EMPTY_CELLS = 5_000_000
_DIMENSION = re.compile(rb'<(?:\w+:)?dimension ref="\w+:([A-Z]{1,3})(\d{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,7})"[^>/]*+>')


def read_sheets(name: str, stream: IO[bytes]) -> dict[str, Iterator[RawRow]]:
    """Return the rows of each visible, non-empty sheet under the sheet's name."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    with open_zip(name, stream) as archive:
        for member in archive.namelist():
            if re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
                with archive.open(member) as sheet_xml:
                    _check_sheet_area(name, sheet_xml)
    stream.seek(0)
    try:
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = [
            workbook.get_sheet_by_name(sheet.name, load_merged_cells=True)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        ]
    except CalamineError as error:
        raise NotTextError(f"{name} is neither text nor an xlsx workbook ({error}).") from error
    return {sheet.name: _iter_rows(name, sheet) for sheet in sheets if sheet.start}


def _check_sheet_area(name: str, sheet_xml: IO[bytes]) -> None:
    def get_column_number(letters: bytes) -> int:
        return sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))

    chunk, cell_count, last_row, last_column = sheet_xml.read(1 << 12), 0, 0, b"A"
    dimension = _DIMENSION.search(chunk)
    if dimension and get_column_number(dimension[1]) * int(dimension[2]) <= MAX_EMPTY_CELLS:
        return
    while chunk:  # the declared dimension includes empty cells that only have a format
        if cells := _FILLED_CELL.findall(chunk):
            cell_count, last_row = cell_count + len(cells), max(last_row, int(cells[-1][1]))
            last_column = max({last_column, *dict(cells)}, key=get_column_number)
        chunk = sheet_xml.read(1 << 20)
    if get_column_number(last_column) * last_row > MAX_EMPTY_CELLS + 20 * cell_count:
        raise InputError(
            f"{name} has a sheet with only {cell_count:,} values that extend to column "
            f"{last_column.decode()} and row {last_row:,}. Delete the stray cells there."
        )


def _iter_rows(name: str, sheet: Any) -> Iterator[RawRow]:
    """Yield rows with columns counted from A, and a merged cell's value in each of its rows."""
    margin, number = [""] * sheet.start[1], 0
    merges: dict[int, list[tuple[int, int]]] = {}
    for (top, column), (bottom, _) in sheet.merged_cell_ranges:
        merges.setdefault(top + 1, []).append((column, bottom + 1))
    active: list[tuple[int, int, str]] = []
    try:
        for number, values in enumerate(sheet.iter_rows(), 1):
            cells = margin + [v if type(v) is str else format_cell(v) for v in values]
            if active or number in merges:
                active = [merge for merge in active if merge[1] >= number]
                active += [(n, end, cells[n]) for n, end in merges.get(number, ()) if cells[n:]]
                for column, _, text in active:
                    cells[column] = text
            yield number, cells
    except BaseException as error:  # a Rust panic is no Exception
        if (
            not isinstance(error, OverflowError | ValueError)
            and "Panic" not in type(error).__name__
        ):
            raise
        raise InputError(
            f'{name}, row {number + 1:,} of sheet "{sheet.name}": a cell that is formatted as a '
            "date or a time is out of range. Correct it, or format it as a number."
        ) from error
