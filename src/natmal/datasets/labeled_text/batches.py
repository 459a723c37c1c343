"""The texts to predict, in batches: one for each line, row or file."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import batched
from pathlib import Path
from types import SimpleNamespace
from typing import IO, Any, cast

from natmal.datasets.labeled_text.layout import LabeledTextParameters, create_selector
from natmal.errors import InputError
from natmal.io.encoding import (
    CHUNK_BYTES,
    EmptyError,
    decode_chunks,
)
from natmal.io.files import expand_user_path, open_decompressed, translate_read_errors
from natmal.io.inputs import STANDARD_INPUT, InputFile, format_path, open_inputs
from natmal.io.lines import iter_line_batches
from natmal.io.tabular.columns import ColumnSelector, TextTable, TrainingLayout
from natmal.io.tabular.dialect import PROSE_DELIMITERS
from natmal.io.tabular.parameters import list_table_overrides
from natmal.io.tabular.reader import FASTTEXT_LABEL, is_table_name, read_file, skip_non_text_files
from natmal.io.tabular.records import read_frame, read_records
from natmal.io.tabular.table import ColumnError, RowError, Table
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.values import is_data_frame

_BATCH_ROW_COUNT = 4096


@dataclass
class RecordBatch:
    """Texts, and the `rows` of cells under `columns` that they came from."""

    texts: list[str]
    columns: Sequence[str]
    rows: Sequence[Sequence[str | None]]
    file_names: Sequence[str] = ()  # where each text is a whole file
    selection: TextTable | None = None


def read_texts(
    source: Any, parameters: LabeledTextParameters, layout: TrainingLayout
) -> tuple[TextBatch, TextTable | None]:
    """Return the texts of a Python object or a path, and their table if they have one."""
    is_records = isinstance(source, list | tuple) and source and isinstance(source[0], Mapping)
    if not (is_records or isinstance(source, Path) or is_data_frame(source)):
        return TextBatch.from_source(source), None
    texts, selection = [], None
    for batch in iter_batches(source, parameters, layout):
        texts += batch.texts
        selection = batch.selection
    return TextBatch(texts), selection


def iter_batches(
    source: Any, parameters: LabeledTextParameters, layout: TrainingLayout, plain_text: bool = False
) -> Iterator[RecordBatch]:
    """Yield every record of a path, a data frame or a list of mappings."""
    logger, selector = RateLimitedLogger(), create_selector(parameters, layout)
    is_table_required = bool(list_table_overrides(parameters))
    if not isinstance(source, Path):
        table = (
            read_frame(source)
            if is_data_frame(source)
            else read_records("the records", enumerate(source, 1))
        )
        yield from _iter_table_batches([table], selector, logger)
    elif source == STANDARD_INPUT and not is_table_required:
        line_layout = TrainingLayout() if plain_text else layout
        yield from _stream_standard_input(parameters.encoding, line_layout, logger)
    else:
        schema, is_directory = (
            selector.create_schema(keeps_blank_rows=True),
            expand_user_path(source).is_dir(),
        )
        for file in open_inputs(source):
            is_member = not file.is_explicit and (is_directory or Path(file.name).parent != source)
            with skip_non_text_files(file, logger), suppress(EmptyError):
                if is_member and not plain_text and not is_table_name(file.name):
                    text = read_document(file, parameters.encoding, logger)
                    yield RecordBatch([text], ["file"], [[file.name]], [file.name])
                    continue
                try:
                    content = read_file(file, schema, parameters, logger, plain_text=plain_text)
                    if content.tables:
                        yield from _iter_table_batches(content.tables, selector, logger)
                    elif is_table_required:
                        raise InputError(
                            f"{file.name} is not a table. If it is one, set "
                            f"{format_parameter_name('delimiter')}."
                        )
                    else:
                        yield from _iter_line_batches(file.name, content.chunks)
                except (RowError, ColumnError) as error:
                    raise InputError(
                        f"{error}\nTo predict whole lines, pass --plain-text."
                    ) from error
    logger.close()


def read_document(file: InputFile, encoding: str | None, logger: RateLimitedLogger) -> str:
    try:
        return "".join(decode_chunks(file.name, file.sample, file.remainder, encoding, logger))
    except EmptyError:
        return ""


def _iter_table_batches(
    tables: list[Table], selector: ColumnSelector, logger: RateLimitedLogger
) -> Iterator[RecordBatch]:
    for selection in selector.select_tables(tables, logger, is_labeled=False):
        for batch in batched(
            selection.iter_rows(logger, keeps_prose=True), _BATCH_ROW_COUNT, strict=False
        ):
            texts, rows = [text or "" for _, text, _ in batch], [cells for _, _, cells in batch]
            yield RecordBatch(texts, list(selection.table.columns), rows, selection=selection)


def _iter_line_batches(name: str, chunks: Iterator[str]) -> Iterator[RecordBatch]:
    for lines in iter_line_batches(name, chunks):
        texts = [FASTTEXT_LABEL.sub("", line) if "__label__" in line else line for line in lines]
        yield RecordBatch(texts, ["text"], list(zip(lines)))


def _stream_standard_input(
    encoding: str | None, layout: TrainingLayout, logger: RateLimitedLogger
) -> Iterator[RecordBatch]:
    """Yield each line as soon as it arrives: `read1` does not wait for a full buffer."""
    name = format_path(STANDARD_INPUT)
    with translate_read_errors(name):
        buffer: Any = open_decompressed(sys.stdin.buffer)
        if sample := buffer.read1(CHUNK_BYTES):
            stream = cast(IO[bytes], SimpleNamespace(read=buffer.read1))
            chunks = decode_chunks(name, sample, stream, encoding, logger)
            for batch in _iter_line_batches(name, chunks):
                yield replace(batch, texts=_remove_label_cells(batch.texts, layout))


def _remove_label_cells(lines: list[str], layout: TrainingLayout) -> list[str]:
    """Return the text of each line that is a label and a text, as in the training file."""
    delimiter, labels = layout.delimiter, set(layout.labels)
    if not delimiter or layout.width != 2 or delimiter in PROSE_DELIMITERS:
        return lines

    def remove_label(line: str) -> str:
        (first, _, tail), (head, _, last) = line.partition(delimiter), line.rpartition(delimiter)
        return tail if first in labels else head if last in labels else line

    return [remove_label(line) if delimiter in line else line for line in lines]
