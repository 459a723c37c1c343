"""The entry point of table reading: from an open file to its tables or its plain text."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import PurePath
from typing import Any

from natmal.io.archives import ZIP_SIGNATURE
from natmal.io.encoding import EmptyError, NotTextError, decode_chunks, detect_encoding
from natmal.io.files import PathLike, translate_read_errors
from natmal.io.inputs import InputFile, open_inputs, open_seekable
from natmal.io.lines import iter_lines
from natmal.io.tabular.delimited import DelimitedReader
from natmal.io.tabular.dialect import detect_dialect
from natmal.io.tabular.header import AmbiguousHeaderError, create_table
from natmal.io.tabular.json_records import iter_json_records
from natmal.io.tabular.parameters import TableParameters
from natmal.io.tabular.records import iter_parquet_records, read_records
from natmal.io.tabular.schema import TableSchema
from natmal.io.tabular.table import SAMPLE_ROW_COUNT, RawRow, Table, format_cell
from natmal.io.tabular.workbooks import read_sheets
from natmal.utils.diagnostics import RateLimitedLogger

# A delimiter may follow a label, as in `__label__pos, text`.
FASTTEXT_LABEL = re.compile(
    r"(?<![^\s,;|])__label__((?:[^\s,;|]++|[,;|](?!\s|$|__label__))*+)(?:[,;|]| ,(?= ))?"
)
_DELIMITED_SUFFIXES = ("csv", "tsv", "tab")
_JSON_SUFFIXES = ("json", "jsonl", "ndjson")
_TABLE_SUFFIXES = (*_DELIMITED_SUFFIXES, *_JSON_SUFFIXES, "xlsx", "parquet")


@dataclass
class FileContent:
    """The non-empty tables of a file, or else its text in chunks that start with `sample`."""

    tables: list[Table]
    chunks: Iterator[str] = field(default_factory=lambda: iter(()))
    sample: str = ""
    is_fasttext: bool = False


def read_file(
    file: InputFile,
    schema: TableSchema,
    parameters: TableParameters,
    logger: RateLimitedLogger,
    *,
    plain_text: bool = False,
) -> FileContent:
    """Detect the format of `file` and start to read it. `plain_text` disables table detection."""
    if file.sample.startswith(ZIP_SIGNATURE):
        with open_seekable(file) as stream:
            sheets = read_sheets(file.name, stream)
        tables = _create_sheet_tables(file.name, sheets, schema, parameters, logger)
    elif file.sample.startswith(b"PAR1\x15"):
        tables = [read_records(file.name, enumerate(_iter_parquet_records(file), 1))]
    else:
        encoding = parameters.encoding
        if not encoding and (training_encoding := schema.training_parameters.encoding):
            encoding = detect_encoding(file.sample, ("utf_8", "utf_16", training_encoding))
        chunks = decode_chunks(file.name, file.sample, file.remainder, encoding, logger)
        sample = next(chunks)
        content = FileContent([], chain([sample], chunks), sample)
        content.is_fasttext = not plain_text and schema.has_text and _is_fasttext(file, sample)
        if plain_text or content.is_fasttext:
            return content
        if (table := _read_text_table(file, content, schema, parameters, logger)) is None:
            return content
        tables = [table]
    if not (tables := [table for table in tables if table.sample]):
        raise EmptyError(file.name, "has no rows")
    return FileContent(tables)


def read_tables(path: PathLike, schema: TableSchema, parameters: TableParameters) -> list[Table]:
    """Read the tables at `path`, loading all of their rows into `sample`."""
    logger, tables = RateLimitedLogger(), []
    for file in open_inputs(path):
        with translate_read_errors(file.name):
            for table in read_file(file, schema, parameters, logger).tables:
                table.sample = [(line, [c and c.strip() for c in cells]) for line, cells in table]
                tables.append(table)
    logger.close()
    return tables


def _create_sheet_tables(
    name: str,
    sheets: dict[str, Iterator[RawRow]],
    schema: TableSchema,
    parameters: TableParameters,
    logger: RateLimitedLogger,
) -> list[Table]:
    """Create a table per sheet. Skip one with an ambiguous header if another has known names."""
    tables, errors = [], []
    for sheet_name, rows in sheets.items():
        title = f'sheet "{sheet_name}" of {name}' if len(sheets) > 1 else name
        try:
            tables.append(_create_table(title, rows, schema, parameters, logger))
            tables[-1].sheet_name = sheet_name if len(sheets) > 1 else None
        except AmbiguousHeaderError as error:
            errors.append((title, error))
    for title, header_error in errors:
        if not any(schema.count_column_names(table.columns) for table in tables):
            raise header_error
        logger.info("Skipped sheets", f"Skipped {title}: its header is ambiguous.")
    return tables


def _iter_parquet_records(file: InputFile) -> Iterator[object]:
    with open_seekable(file) as stream:
        yield from iter_parquet_records(file.name, stream)


def _read_text_table(
    file: InputFile,
    content: FileContent,
    schema: TableSchema,
    parameters: TableParameters,
    logger: RateLimitedLogger,
) -> Table | None:
    sample, chunks = content.sample, content.chunks
    if re.match(r"```\w*\s*\n", sample):  # copied from Markdown. Blank lines keep line numbers.
        sample, chunks = _remove_fences(sample), map(_remove_fences, chunks)
    is_json = file.suffix in _JSON_SUFFIXES or re.match(r'[\s\[]*\{\s*"[^"\n]*"\s*:', sample)
    if parameters.records_path is not None or (is_json and parameters.delimiter is None):
        records = iter_json_records(file.name, chunks, parameters.records_path, schema, logger)
        first_records = list(islice(records, SAMPLE_ROW_COUNT))
        records = chain(first_records, records)
        if not _are_table_rows([record for _, record in first_records], schema):
            return read_records(file.name, records)
        rows = ((line, _format_cells(record)) for line, record in records)
        return _create_table(file.name, rows, schema, parameters, logger)
    is_table_expected = file.suffix in _DELIMITED_SUFFIXES or parameters.header is not None
    is_table_expected |= schema.is_table_required or not schema.has_text
    if not (dialect := detect_dialect(sample, is_table_expected, parameters.delimiter, schema)):
        return None
    reader = DelimitedReader(file.name, iter_lines(file.name, chunks), dialect)
    table = _create_table(file.name, reader, schema, parameters, logger)
    table.delimiter = dialect.delimiter if dialect.width > 1 else None
    return table


def _create_table(
    name: str,
    rows: Iterable[RawRow],
    schema: TableSchema,
    parameters: TableParameters,
    logger: RateLimitedLogger,
) -> Table:
    if is_comment := schema.is_comment:
        rows = (row for row in rows if not is_comment(row[1][0].strip()))
    return create_table(name, rows, schema, parameters.header, logger)


def _remove_fences(text: str) -> str:
    return re.sub(r"(?m)^```\w*[ \t]*$", "", text)


def _are_table_rows(records: list[Any], schema: TableSchema) -> bool:
    """Return whether JSON arrays are the rows of a table, and not lists of tokens."""
    if {type(record) for record in records} != {list} or len(set(map(len, records))) > 1:
        return False
    has_texts = any(isinstance(cell, str) and " " in cell for row in records for cell in row)
    return has_texts or schema.min_width > 1 or not schema.has_text


def _format_cells(record: object) -> list[str]:
    return list(map(format_cell, record if isinstance(record, list) and record else [record]))


def _is_fasttext(file: InputFile, sample: str) -> bool:
    lines = [
        line for line in sample.split("\n", SAMPLE_ROW_COUNT)[:SAMPLE_ROW_COUNT] if line.strip()
    ]
    if "__label__" not in "".join(lines):
        return False
    has_label = [bool(re.search(r"(?<!\S)__label__[^\s,;|]+[,;|]?(?!\S)", line)) for line in lines]
    if file.suffix in _TABLE_SUFFIXES or "\t" in lines[0]:
        return has_label[0]  # a header would come first
    return 2 * sum(has_label) > len(has_label)


def is_table_name(name: PathLike) -> bool:
    return any(suffix[1:].lower() in _TABLE_SUFFIXES for suffix in PurePath(name).suffixes[-2:])


@contextmanager
def skip_non_text_files(file: InputFile, logger: RateLimitedLogger) -> Iterator[None]:
    """Read `file` in this context. If it is not text, that is an error if `file.is_explicit`."""
    try:
        with translate_read_errors(file.name):
            yield
    except NotTextError as error:
        if file.is_explicit:
            raise
        if not isinstance(error, EmptyError):
            logger.warn("Skipped as not text", f"{error} It was skipped.")
