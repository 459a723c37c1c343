"""Detection of the delimiter, header row and column roles of vectors exported from a data frame."""

import csv
import math
import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice, pairwise
from statistics import median_high

from natmal.errors import InputError
from natmal.io.binary_source import HEAD_BYTES
from natmal.vectors.formats.text_parser import NUMBER_PATTERN

type Cells = list[str]

# Maps bytes to characters one-to-one, so keys are decoded later, as in every other format.
BYTE_ENCODING = "latin-1"

_SAMPLE_ROW_COUNT = 24
_MIN_UNAMBIGUOUS_LABEL_COUNT = 8  # no real vector of this length is 0, 1, 2, ...
_KEY_COLUMN_NAMES = {"", "word", "words", "key", "token", "term", "item", "id", "name", "index"}
_INDEX_COLUMN_NAME = re.compile(r"|index|level_\d+|Unnamed: [\d.]+")
_LINE = re.compile(r"[^\r\n]++[\r\n]*+")
_NUMBERED_NAME = re.compile(r"(\D*)\d+")
_NUMBER = re.compile(rf" *+{NUMBER_PATTERN} *+")
_INTEGER = re.compile(r" *+[-+]?\d{1,30}+ *+")
_FLOAT = r"-?\d++(?:\.\d++(?:e[-+]?\d++)?|e[-+]?\d++)"
_VECTOR_CELL = re.compile(rf"\s*+(?:\[\s*+-?\d[^\]]*+\]|{_FLOAT}(?:(?:, ?| ){_FLOAT})++)\s*+")
# A key and space-separated floats, unless the key ends with a cell of a comma-separated row.
_GLOVE_LINE = re.compile(
    rb"(?![^ \t\r\n]*[,;]-?\d+\.\d+ )[^ \t\r\n]++(?: -?\d++[.e][-+e\d]++)++ ?\r?\n"
)
_TSV_LINE = re.compile(rb"[^-\d\t\r\n][^\t\r\n]*+(?:\t-?\d++[.e][-+e\d]++)++\r?\n")
_SPARSE_LINE = re.compile(rb"[^\r\n]*[ \t,;]\d+:-?\d+\.\d+\s")


@dataclass(frozen=True)
class TableLayout:
    """The structure of a delimited vector file.

    Attributes
    ----------
    delimiter : str
        The character between cells.
    has_quoting : bool
        Whether quotation marks enclose cells, as in CSV, or are ordinary characters.
    has_header : bool
        Whether the first row contains column names.
    column_count : int
        The number of cells in a row, including index columns.
    key_column : int
        The index of the column of keys.
    value_columns : list of int
        The indices of the columns of numbers.
    has_vector_cells : bool
        Whether the only value column contains whole vectors, such as "[0.1, 0.2]".
    dim : int
        The number of dimensions.
    """

    delimiter: str
    has_quoting: bool
    has_header: bool
    column_count: int
    key_column: int
    value_columns: list[int]
    has_vector_cells: bool
    dim: int


@dataclass(frozen=True)
class TableSample:
    """The first non-empty rows of a file, split at one candidate delimiter."""

    delimiter: str
    has_quoting: bool
    rows: list[Cells]

    def count_numbers(self) -> int:
        """Return the median count of numbers in a row."""
        return median_high([sum(map(_count_cell_numbers, row)) for row in self.rows] or [0])


def sample_table(head: bytes) -> TableSample | None:
    """Split `head` at the delimiter that yields the most numbers. None means it is no table."""
    if _GLOVE_LINE.match(head) or _SPARSE_LINE.match(head):
        return None
    text = head.removeprefix(b"\xef\xbb\xbf").decode(BYTE_ENCODING)
    if len(head) == HEAD_BYTES:
        text = text[: max(text.rfind("\n"), text.rfind("\r")) + 1]
    if _TSV_LINE.match(head):  # the delimiter is certain, and a large sample would slow loading
        return _split_rows(text, "\t", row_count=3)
    samples = [_split_rows(text, delimiter) for delimiter in "\t;, " if delimiter in text]
    counts = [sample.count_numbers() for sample in samples]
    return samples[counts.index(max(counts))] if any(counts) else None


def detect_layout(file_name: str, sample: TableSample) -> TableLayout | None:
    """Assign a role to each column. None means that the rows are whitespace-separated text.

    Raises
    ------
    InputError
        If no column contains keys, or if the role of a column is ambiguous.
    """
    first_row, *other_rows = rows = sample.rows
    widths = Counter(map(_count_cells, other_rows or rows))
    width = max(widths, key=lambda count: (widths[count], count))
    if width < 2 or (sample.delimiter == " " and len(widths) > 1):
        return None
    if not other_rows and _is_default_header(first_row) and sample.delimiter != " ":
        raise InputError(f"{file_name} contains a header row but no vectors.")
    # R's write.table, and pandas with index_label=False, omit the name of the index column.
    names = [""] * (_count_cells(first_row) == width - 1) + first_row
    names = [name.strip(" ") for name in names[:width]]
    body = [row for row in other_rows if len(row) >= width]
    has_header = bool(body) and len(names) == width and _is_header(names, body, sample.delimiter)
    if not has_header and len(first_row) >= width:
        body.insert(0, first_row)
    columns = [_Column([row[index] for row in body]) for index in range(width)]
    if sample.delimiter == " " and not has_header and not columns[0].is_row_number:
        return None

    if sample.delimiter == "\t" and not has_header and _is_free_form(body):
        return None

    key_column, value_columns = _assign_columns(file_name, columns, names if has_header else None)
    has_vector_cells = columns[value_columns[0]].is_vector
    is_plain = not has_header and key_column == 0
    if sample.delimiter == " " and (is_plain or not (has_header or columns[-1].is_float)):
        return None
    dim = len(value_columns)
    if has_vector_cells:
        cells = columns[value_columns[0]].cells
        if is_plain and sample.delimiter == "\t" and not re.search(r"[\[,]", cells[0]):
            return None
        dim = median_high(len(split_vector_cell(cell)) for cell in cells)
    return TableLayout(
        sample.delimiter,
        sample.has_quoting,
        has_header,
        width,
        key_column,
        value_columns,
        has_vector_cells,
        dim,
    )


def split_vector_cell(cell: str) -> Cells:
    """Return the numbers of a list or a NumPy array that was written to one cell."""
    return cell.strip().strip("[]").replace(",", " ").split()


def is_empty_row(row: Cells) -> bool:
    """Return whether all cells of `row` are empty or contain only spaces and tabs."""
    return not any(cell.strip(" \t") for cell in row)


class _Column:
    """The sampled cells of a column, and the type of most of them."""

    def __init__(self, cells: Cells) -> None:
        self.cells = cells
        filled_cells = [cell for cell in cells if cell.strip(" ")]
        counts = [_count_cell_numbers(cell) for cell in filled_cells]
        integers = [int(cell) for cell in cells if _INTEGER.fullmatch(cell)]
        self.is_text = 2 * counts.count(0) > len(counts)
        self.is_vector = 2 * sum(map(_is_vector_cell, filled_cells)) > len(counts)
        self.is_float = 2 * (len(counts) - counts.count(0) - len(integers)) > len(counts)
        self.is_integer = len(integers) == len(cells)
        self.is_row_number = self.is_integer and len(cells) > 1 and _is_range(integers)


def _split_rows(text: str, delimiter: str, row_count: int = _SAMPLE_ROW_COUNT) -> TableSample:
    # Many writers of tab- and space-separated files never quote, and `"` is a frequent token.
    has_quoting = delimiter in ",;" or not _has_literal_quote(text, delimiter)
    quote = '"' if has_quoting else None
    lines = (line[0] for line in _LINE.finditer(text))
    reader = csv.reader(lines, delimiter=delimiter, quotechar=quote)
    rows: list[Cells] = []
    with suppress(csv.Error):  # the reader reports it with a line number
        rows.extend(islice((row for row in reader if not is_empty_row(row)), row_count))
    return TableSample(delimiter, has_quoting, rows)


def _has_literal_quote(text: str, delimiter: str) -> bool:
    """Return whether a quotation mark occurs outside a well-formed quoted cell."""
    boundary = rf"[^{delimiter}\r\n]"
    row_end = rf"{delimiter}{NUMBER_PATTERN}[\r\n]" if delimiter == "\t" else r"[\r\n]"
    quoted_cell = rf'"(?<!{boundary}")(?:(?!{row_end})[^"]|"")*+"(?!{boundary})'
    return '"' in text and '"' in re.sub(quoted_cell, "", text)


def _is_free_form(rows: list[Cells]) -> bool:
    """Return whether tabs only indent or align `rows`, or alternate with spaces as separators."""
    return (
        all(not row[0] for row in rows)
        or all(re.search(rf" {_FLOAT}\Z", row[0]) for row in rows)
        or any(
            not row[1] and _NUMBER.fullmatch(row[-1]) and not _NUMBER.fullmatch(row[0])
            for row in rows
        )
    )


def _count_cells(row: Cells) -> int:
    """Return the length of `row` without trailing empty cells."""
    return next(index + 1 for index in reversed(range(len(row))) if row[index].strip(" "))


def _is_vector_cell(cell: str) -> bool:
    return bool(_VECTOR_CELL.fullmatch(cell))


def _count_cell_numbers(cell: str) -> int:
    if _NUMBER.fullmatch(cell):
        return 1
    return len(split_vector_cell(cell)) if _is_vector_cell(cell) else 0


def _is_range(integers: list[int]) -> bool:
    """Return whether `integers` are consecutive, starting at 0 or 1."""
    return integers[0] in (0, 1) and all(b == a + 1 for a, b in pairwise(integers))


def _is_default_header(names: Cells) -> bool:
    """Return whether `names` are a typical key column name followed by 0, 1, 2, ..."""
    labels = [_parse_integer(name) for name in names[1:]]
    return (
        names[0].lower() in _KEY_COLUMN_NAMES
        and len(labels) > 2
        and labels == [*range(len(labels))]
    )


def _parse_integer(cell: str) -> int | None:
    """Parse an integer in any notation, such as 2, 2.0 or 2e+00."""
    value = float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else math.nan
    return int(value) if value.is_integer() else None


def _is_header(names: Cells, body: list[Cells], delimiter: str) -> bool:
    """Return whether `names` are column names rather than the first key and its vector."""
    if delimiter != " " and _is_default_header(names):
        return True
    if any(_count_cell_numbers(name) and not _INTEGER.fullmatch(name) for name in names):
        return False
    columns = [_Column([row[index] for row in body]) for index in range(len(names))]
    start = 0 if columns[0].is_float and columns[-1].is_text else 1  # keys may come last
    numeric_columns = [index for index in range(start, len(names)) if not columns[index].is_text]
    labels = [names[index] for index in numeric_columns]
    integers = [int(label) for label in labels if _INTEGER.fullmatch(label)]
    is_increasing = all(a < b for a, b in pairwise(integers))
    if any(label and not _INTEGER.fullmatch(label) for label in labels):
        return is_increasing
    if not labels or not all(labels):
        return False
    # pandas labels columns 0, 1, 2, ... by default, and writes every float with a decimal point.
    has_floats = all(columns[index].is_float for index in numeric_columns)
    if len(labels) >= _MIN_UNAMBIGUOUS_LABEL_COUNT:
        return _is_range(integers) or (has_floats and is_increasing)
    if not _is_range(integers) or (delimiter == " " and integers[0]):
        return False
    return has_floats or any(name.lower() in _KEY_COLUMN_NAMES for name in names)


def _assign_columns(
    file_name: str, columns: list[_Column], names: Cells | None
) -> tuple[int, list[int]]:
    """Return the key column and the value columns. The other columns are row indices."""

    def format_column(index: int) -> str:
        example = (names and names[index]) or columns[index].cells[0]
        return f"{index + 1} ({example[:40].encode(BYTE_ENCODING).decode(errors='replace')!r})"

    def create_error(first: int, second: int, content: str) -> InputError:
        return InputError(
            f"{file_name}: columns {format_column(first)} and {format_column(second)} both hold "
            f"{content}. Export only the key column and the vectors, with a header row."
        )

    text_columns = [index for index, column in enumerate(columns) if column.is_text]
    vector_columns = [index for index, column in enumerate(columns) if column.is_vector]
    for indices, content in [(text_columns, "text"), (vector_columns, "vectors")]:
        if len(indices) > 1:
            raise create_error(indices[0], indices[1], content)
    numbered_columns = _find_numbered_columns(names or [])
    index_columns = {i for i, name in enumerate(names or []) if _INDEX_COLUMN_NAME.fullmatch(name)}
    has_floats = any(column.is_float for column in columns)

    # Without a text column, the keys are integer ids, possibly after an index column.
    id_columns = [
        index
        for index, column in enumerate(columns)
        if not column.is_float
        and index not in numbered_columns | index_columns
        and len(set(column.cells)) == len(column.cells)
    ]
    if text_columns:
        key_column = text_columns[0]
    elif names and id_columns and (has_floats or numbered_columns):
        key_column = id_columns[0]
    elif columns[0].is_float and not (names and names[0].lower() in _KEY_COLUMN_NAMES):
        raise InputError(f"{file_name} contains numbers but no words. Start each line with a word.")
    elif 1 in (index_columns if names else id_columns) and has_floats and len(columns[1].cells) > 2:
        if not names and not columns[0].is_row_number:
            raise create_error(0, 1, "integers, so either may be the keys or an index column")
        key_column = 1
    elif names and not names[0] and columns[0].is_row_number and not numbered_columns:
        raise InputError(
            f"{file_name} has row numbers instead of words in its first column. If column names "
            f"such as that of column {format_column(1)} are the words, transpose the table."
        )
    else:
        key_column = 0
    if vector_columns:
        return key_column, vector_columns

    def is_index_column(index: int) -> bool:
        if index in index_columns and index < key_column:
            return True
        if index > key_column or index in numbered_columns:
            return False
        if key_column < len(columns) - 1:
            return None not in map(_parse_integer, columns[index].cells)
        return index == 0 and columns[0].is_integer and (has_floats or columns[0].is_row_number)

    value_columns = [i for i in range(len(columns)) if i != key_column and not is_index_column(i)]
    if not value_columns:
        raise InputError(f"{file_name} contains an index column and keys, but no vectors.")
    if not names and value_columns[0] < key_column < value_columns[-1]:
        raise create_error(
            value_columns[0], value_columns[-1], "numbers, on either side of the key"
        )
    for index in value_columns if names else []:
        is_count = has_floats and columns[index].is_integer and len(columns[index].cells) > 2
        if index not in numbered_columns and (numbered_columns or is_count):
            raise InputError(
                f"{file_name}: column {format_column(index)} is neither the key nor one of the "
                "dimensions. Export only the key column and the vectors."
            )
    return key_column, value_columns


def _find_numbered_columns(names: Cells) -> set[int]:
    """Return the columns whose names form a series, such as 0, 1, ... or dim_0, dim_1, ..."""
    groups: dict[str, set[int]] = {}
    for index, name in enumerate(names):
        if (match := _NUMBERED_NAME.fullmatch(name)) and not _INDEX_COLUMN_NAME.fullmatch(name):
            groups.setdefault(match[1], set()).add(index)
    # Several series, such as title_0, ... and body_0, ..., are concatenated vectors.
    return set().union(*(group for group in groups.values() if len(group) > 1))
