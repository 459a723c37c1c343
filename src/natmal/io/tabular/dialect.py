"""Detection of a delimited table in the first lines of a text."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

from natmal.io.tabular.header import MAX_TITLE_COUNT
from natmal.io.tabular.schema import TableSchema
from natmal.io.tabular.table import SAMPLE_ROW_COUNT, could_be_name, is_numeric

WHITE_SPACE = " "  # as a delimiter, any run of it
PROSE_DELIMITERS = (" ", ",", ";")  # a line may contain these without being a row
_DELIMITERS = "\t,;|"
_DELIMITER = re.compile(f"[{_DELIMITERS}]")
_DELIMITER_NAMES = {"tab": "\t", "\\t": "\t", "space": WHITE_SPACE}
_MIN_AGREEMENT = 0.8  # the fraction of lines that must fit a table that nothing declares
_ID_OR_LABEL = re.compile(r"-?\d+(\.\d+)?|[^\W\d][\w:-]{0,40}|[\w-]{8,40}|[\d-]{10}[ T][\d:]+")
_DECIMAL_COMMA_CELL = re.compile(r"(?:^|;)[-+ ]*\d[\d. \xa0]*,\d+;|;[-+ ]*\d[\d. \xa0]*,\d+$")
_STRAY_QUOTE_CELL = re.compile(r'(?:[^"]|"")*+"[^"]+"[^"]*[^" ].*')


@dataclass(frozen=True)
class CsvDialect:
    delimiter: str
    width: int
    is_quoted: bool = True  # if not, quotation marks belong to the text
    is_explicit: bool = False  # the user named the delimiter
    overflow_index: int | None = None  # the column that takes the extra delimiters of a row
    labels: frozenset[str] = frozenset()  # short cells of the sample that were not quoted


def detect_dialect(
    sample: str, is_table_expected: bool, delimiter: str | None, schema: TableSchema
) -> CsvDialect | None:
    """Return the dialect of the table that `sample` starts, or None for plain text.

    A file for which `is_table_expected` always is one. Any other needs evidence: a known header,
    or on nearly every line a tab, or an id or a label at one end.
    """
    delimiter = _DELIMITER_NAMES.get(delimiter or "", delimiter)
    candidates = _DELIMITERS + (delimiter or schema.training_delimiter or "").strip()
    if not (
        is_table_expected or delimiter or schema.training_delimiter or _DELIMITER.search(sample)
    ):
        return None
    raw_lines = sample.split("\n", SAMPLE_ROW_COUNT)
    raw_lines = raw_lines[:-1] or raw_lines
    lines = _mask_non_delimiters(raw_lines, candidates, schema)
    trained_delimiter = schema.training_delimiter if _fits_training_file(lines, schema) else None
    if schema.training_parameters.delimiter:  # an override in training applies here too
        delimiter = delimiter or trained_delimiter
    is_explicit, overflow_index = bool(delimiter), None
    if not delimiter and (detected := _detect_delimiter(lines, is_table_expected, schema)):
        delimiter, width = detected
    elif delimiter := delimiter or trained_delimiter:
        width, overflow_index = _measure_columns(lines, delimiter, schema)
    else:
        return None
    is_quoted = not (delimiter == "\t" and width > 1 and _has_stray_quote(sample, width))
    rows = [line.split(delimiter) for line in raw_lines if '"' not in line]
    cells = (cell for row in rows if len(row) == width for cell in row)
    labels = frozenset(cell for cell in cells if cell.strip() and len(cell) < 40)
    return CsvDialect(delimiter, width, is_quoted, is_explicit, overflow_index, labels)


def _has_stray_quote(sample: str, width: int) -> bool:
    """Return whether a complete TSV row has a quotation mark that a CSV writer would escape."""
    rows = (line.split("\t") for line in sample.split("\n") if '"' in line)
    return any(map(_STRAY_QUOTE_CELL.fullmatch, (c for r in rows if len(r) == width for c in r)))


def _mask_non_delimiters(lines: list[str], delimiters: str, schema: TableSchema) -> list[str]:
    """Return the non-blank lines without delimiters in quotes, entities or decimal numbers."""
    lines = [line for line in lines if not (schema.is_comment and schema.is_comment(line))] or lines
    text, delimiter = "\n".join(lines), f"[{re.escape(delimiters)}]"
    decimal_count = 0 if schema.has_text else len([*filter(_DECIMAL_COMMA_CELL.search, lines)])
    if 2 * decimal_count > sum(map(bool, lines)):
        text = re.sub(r"(?<=\d),(?=\d)", ".", text)  # else commas split 1,5;2,5 as evenly
    if '"' in text:
        quoted_cell = rf'(?m)(?:^|(?<={delimiter})) *"((?:[^"]|"")*+)" *(?={delimiter}|$)'
        text = re.sub(quoted_cell, lambda match: re.sub(rf"{delimiter}|\n", " ", match[1]), text)
    text = re.sub(r"&#?\w+;", "_", text)
    return [line for line in text.split("\n") if line.strip(delimiters + " ")] or [""]


def _fits_training_file(lines: list[str], schema: TableSchema) -> bool:
    """Return whether `lines` have its delimiter, and its labels if prose has that delimiter too."""
    delimiter, labels = schema.training_delimiter, schema.training_labels
    rows = [line.strip().split(delimiter) for line in lines if delimiter]
    fit_count = sum(
        len(row) > 1
        and (delimiter not in PROSE_DELIMITERS or row[0] in labels or row[-1] in labels)
        for row in rows
    )
    return fit_count >= _MIN_AGREEMENT * len(lines)


def _measure_columns(
    lines: list[str], delimiter: str, schema: TableSchema
) -> tuple[int, int | None]:
    """Return the width of a table whose texts may contain `delimiter`, and the text's index."""
    rows = [line.split(delimiter if delimiter != WHITE_SPACE else None) for line in lines]
    rows = [row for row in rows if len(row) > 1] or [[""]]
    width = statistics.mode(map(len, rows))
    if not schema.has_text:
        return width, None
    if (
        schema.count_column_names(rows[0])
        and all(map(could_be_name, rows[0]))
        and len(rows[0]) <= width
    ):
        width = len(rows[0])
    elif delimiter == WHITE_SPACE:
        width = max(schema.min_width, 2)
    elif sum(len(row) == width for row in rows) < _MIN_AGREEMENT * len(rows):
        width = min(map(len, rows))
    if delimiter == WHITE_SPACE:  # the label is at the end with fewer distinct words
        first_count, last_count = (len({row[end] for row in rows}) for end in (0, -1))
        return width, 0 if 1 < last_count < first_count and width == 2 else width - 1
    sizes = [sum(len(row[index]) for row in rows if len(row) == width) for index in range(width)]
    return width, sizes.index(max(sizes))


def _detect_delimiter(
    lines: list[str], is_table_expected: bool, schema: TableSchema
) -> tuple[str, int] | None:
    """Return the delimiter and the width, or None for plain text."""
    best_score, delimiter, width = (False, 0.0), "\t", int(is_table_expected)
    for candidate in filter("\n".join(lines).__contains__, _DELIMITERS):
        rows = [line.split(candidate) for line in lines]
        has_header, agreement, row_width = _score_delimiter(
            rows, candidate, is_table_expected, schema
        )
        score = has_header, agreement
        if score > best_score and (is_table_expected or _count_outer_sentences(rows) <= has_header):
            best_score, delimiter, width = score, candidate, row_width
    if is_table_expected and not best_score[0] and schema.count_column_names(lines[:1]):
        delimiter, width = "\t", 1
    is_numbers = width == 1 and all(map(is_numeric, lines[-1].split()))
    if not schema.has_text and (width < schema.min_width or is_numbers):
        return WHITE_SPACE, max(schema.min_width, len(lines[-1].split()) * is_numbers)
    return (delimiter, width) if width else None


def _count_outer_sentences(rows: list[list[str]]) -> int:
    """Count the sentences above and below a table, which show that it is a part of a text."""
    width = statistics.mode(len(row) for row in rows if len(row) > 1)
    indices = [index for index, row in enumerate(rows) if len(row) == width]
    lines = [row[0].rstrip() for row in rows[: indices[0]] if len(row) == 1]
    lines += [row[0].rstrip() for row in rows[indices[-1] :] if len(row) == 1]
    return sum(len(line.split()) > 3 and line[-1] in ".!?" for line in lines)


def _is_key_column(cells: Sequence[str]) -> bool:
    """Return whether `cells` are ids, dates or labels."""
    is_repetitive = len(set(cells)) <= len(cells) / 5 and all(map(could_be_name, cells))
    return (is_repetitive and all(cells)) or all(map(_ID_OR_LABEL.fullmatch, cells))


def _score_delimiter(
    rows: list[list[str]], delimiter: str, is_table_expected: bool, schema: TableSchema
) -> tuple[bool, float, int]:
    """Return whether a header shows, the fraction of rows that fit (0: no table) and the width."""
    for index, row in enumerate(rows[:MAX_TITLE_COUNT]):
        if len(row) > 1 and schema.count_column_names(row):
            agreement = statistics.fmean(len(other) == len(row) for other in rows[index:])
            # Below a first line such as id,text, longer rows are texts without quotation marks.
            is_first = index == 0 and row[1][:1] != " " and min(map(len, rows)) == len(row)
            has_body = (agreement > 0.6 or is_first) and len(rows) > index + 1
            if (has_body and all(map(could_be_name, row))) or (is_table_expected and index == 0):
                return True, agreement, len(row)
    split_rows = [row for row in rows if len(row) > 1 and row[0] + "".join(row[2:]) != ""]
    if len(split_rows) < (0.5 if is_table_expected else _MIN_AGREEMENT) * len(rows):
        return False, 0, 0
    width = statistics.mode(map(len, split_rows))
    full_rows = [row for row in split_rows if len(row) == width]
    agreement, is_tab = len(full_rows) / len(rows), delimiter == "\t"
    columns = list(zip(*full_rows[1:] or full_rows, strict=True))
    is_single_word = [all(len(cell.split()) <= 1 for cell in column) for column in columns]
    unspaced = (any(row[1:]) and (is_tab or row[1][:1] != " ") for row in full_rows)
    is_unspaced = statistics.fmean(unspaced) > 0.5  # prose has a space after its commas
    if is_table_expected:
        has_numbers = any(all(map(is_numeric, column)) for column in columns)
        has_labels = any(map(any, compress(columns, is_single_word)))
        is_table = has_numbers or (agreement > 0.5 and (is_unspaced or has_labels))
    else:
        is_varied = len(set(map(tuple, full_rows))) >= 3 and not all(is_single_word)
        has_keys = _is_key_column(columns[0]) or _is_key_column(columns[-1])
        is_table = agreement > _MIN_AGREEMENT and is_varied and is_unspaced and (is_tab or has_keys)
    return False, agreement if is_table else 0, width
