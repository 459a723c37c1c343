"""Rows of vectors exported from a data frame, separated by tabs, commas, semicolons or spaces."""

import csv
import re
from collections.abc import Iterator
from itertools import batched, islice

import numpy as np

from natmal.errors import InputError
from natmal.io.binary_source import BinarySource
from natmal.vectors.formats import common, float_codec, text_parser
from natmal.vectors.formats.table_layout import (
    BYTE_ENCODING,
    TableLayout,
    is_empty_row,
    split_vector_cell,
)

_BLOCK_CELL_COUNT = 1 << 15
_ESCAPED_KEY = re.compile(rb'"([^"\t]*+(?:""|\t)(?:[^"]|"")*+)"')


def parse_rows(
    source: BinarySource, layout: TableLayout, limit: int | None
) -> Iterator[common.RowBlock]:
    """Yield the first `limit` keys and rows of `source`, in blocks."""
    line_blocks = text_parser.iter_line_blocks(source, layout.dim, layout.delimiter)
    if _is_plain_tsv(source.head, layout):
        # The vectorized parser is several times faster than the csv module.
        blocks = text_parser.parse_rows(
            source, line_blocks, layout.dim, limit, is_tab_delimited=True
        )
        for keys, rows in blocks:
            yield _unquote_keys(keys) if layout.has_quoting else keys, rows
        return
    records = islice(_iter_records(source.name, line_blocks, layout), limit)
    for batch in batched(records, max(1, _BLOCK_CELL_COUNT // layout.dim), strict=False):
        line_numbers, batch_keys, values = zip(*batch, strict=True)
        # The rows are already split into cells, so a remaining comma is a decimal separator.
        text = b"\0" * float_codec.PADDING_BYTES + "\0".join(values).encode(BYTE_ENCODING) + b"\0"
        text = text.replace(b",", b".")
        ends = np.flatnonzero(np.frombuffer(text, np.uint8) == 0)[float_codec.PADDING_BYTES - 1 :]
        rows = float_codec.parse_floats(text, ends[:-1] + 1, ends[1:]).reshape(-1, layout.dim)
        if not (is_valid := np.isfinite(rows).all(axis=1)).all():
            row = int(is_valid.argmin())
            cells = values[row].replace(",", ".").split("\0")
            raise _create_row_error(source.name, line_numbers[row], batch_keys[row], cells, layout)
        yield [key.encode(BYTE_ENCODING) for key in batch_keys], rows


def _is_plain_tsv(head: bytes, layout: TableLayout) -> bool:
    """Return whether each line is an unquoted key and its numbers, separated by tabs."""
    return (
        layout.delimiter == "\t"
        and not layout.has_header
        and not layout.has_vector_cells
        and layout.key_column == 0
        and not (layout.has_quoting and b'"' in head)
        # Decimal commas, padded cells and lines of spaces need the csv module's path.
        and not re.search(rb"\t-?\d*,\d|\t | [\r\n]", head[: 1 << 14])
    )


def _unquote_keys(keys: list[bytes]) -> list[bytes]:
    """Unquote the keys that a CSV writer must quote: those with a quotation mark or a tab."""
    if b'"' not in b"".join(keys):
        return keys
    matches = map(_ESCAPED_KEY.fullmatch, keys)
    return [
        match[1].replace(b'""', b'"') if match else key
        for key, match in zip(keys, matches, strict=True)
    ]


def _iter_records(
    file_name: str, line_blocks: Iterator[bytes], layout: TableLayout
) -> Iterator[tuple[int, str, str]]:
    """Yield the line number, the key and the NUL-separated numbers of each data row."""
    lines = (
        line.decode(BYTE_ENCODING)
        for block in line_blocks
        for line in block[float_codec.PADDING_BYTES :].splitlines(keepends=True)
    )
    quote = '"' if layout.has_quoting else None
    reader = csv.reader(lines, delimiter=layout.delimiter, quotechar=quote, strict=True)
    row_end = re.compile(rf"{layout.delimiter}{text_parser.NUMBER_PATTERN}[\r\n]")
    is_header, end_line_number = layout.has_header, 0
    try:
        for row in reader:
            line_number, end_line_number = end_line_number + 1, reader.line_num
            if is_empty_row(row):
                continue
            if is_header:
                is_header = False
                continue
            if len(row) < layout.column_count or not is_empty_row(row[layout.column_count :]):
                raise InputError(
                    f"{file_name}, line {line_number:,}: expected {layout.column_count:,} cells "
                    f"separated by {layout.delimiter!r}, but found {len(row):,}."
                )
            key = row[layout.key_column]
            if end_line_number > line_number and row_end.search(key):
                raise InputError(
                    f"{file_name}, lines {line_number:,} to {end_line_number:,}: two quotation "
                    'marks enclose several rows in one key. Write the key " as """".'
                )
            cells = [row[index] for index in layout.value_columns]
            if layout.has_vector_cells:
                cells = split_vector_cell(cells[0])
            elif layout.key_column and key[:1] == cells[0][:1] == " ":
                key = key[1:]  # the delimiter is followed by a space
            values = "\0".join(cells)
            if len(cells) != layout.dim or values.count("\0") != layout.dim - 1:
                raise _create_row_error(file_name, line_number, key, cells, layout)
            yield line_number, key, values
    except csv.Error as error:
        raise InputError(
            f"{file_name}, line {end_line_number + 1:,}: invalid CSV ({error}). Check its "
            'quotation marks: the key " is written as """".'
        ) from error


def _create_row_error(
    file_name: str, line_number: int, key: str, cells: list[str], layout: TableLayout
) -> InputError:
    fields = [cell.strip(" ").encode(BYTE_ENCODING) for cell in [key, *cells]]
    reason = text_parser.describe_invalid_row(fields, layout.dim)
    return InputError(f"{file_name}, line {line_number:,}: {reason}")
