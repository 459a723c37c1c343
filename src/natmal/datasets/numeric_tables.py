"""Reading of a table or a data frame as a matrix, with its ids and labels."""

import math
import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import batched, pairwise
from numbers import Real
from typing import Any

import numpy as np

from natmal.datasets.numeric_columns import BOOLEAN_VALUES, are_numbers, select_columns
from natmal.datasets.numeric_dataset import NumericDataset
from natmal.datasets.numeric_options import NumericDataParameters, ReadOptions, format_label
from natmal.errors import InputError, NatmalWarning
from natmal.io.inputs import InputFile
from natmal.io.tabular.reader import read_file
from natmal.io.tabular.records import convert_frame, get_list_items
from natmal.io.tabular.schema import LABEL_NAMES, TableSchema
from natmal.io.tabular.table import (
    MISSING_MARKERS,
    SAMPLE_ROW_COUNT,
    Row,
    Table,
    format_cell,
    is_numeric,
    normalize_name,
)
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Array
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_truncated_list
from natmal.utils.values import convert_to_list

# 1,5 and 0,125 prove a decimal mark. 1,234 does not, and is rejected unless another number does.
_DECIMAL_MARK = re.compile(r"([.,])(?:(?<=\b0.)|(?!\d{3}(?!\d)))\d")
_SWAPPED_MARKS = str.maketrans(",.", ".,")
_BLOCK_CELL_COUNT = 1 << 18


def open_table(file: InputFile, header_names: set[str], options: ReadOptions) -> Table:
    """Return the table of a file, or the largest sheet of a workbook."""
    training_parameters = NumericDataParameters(**options.layout.overrides)
    feature_names = set(options.layout.columns)

    def is_header(rows: Sequence[Sequence[str]], index: int) -> bool:
        if schema.count_column_names(rows[index]):
            return True
        # Numeric names. Fewer than three could be the values of a record by chance.
        is_conclusive = len(feature_names) > 2 or bool(training_parameters.header)
        if feature_names and is_conclusive and feature_names.issubset(rows[index]):
            return index == 0
        return index == 0 and _has_numeric_header(rows)

    schema = TableSchema(
        column_names=header_names,
        has_text=False,
        is_header=is_header,
        training_parameters=training_parameters,
        training_delimiter=training_parameters.delimiter,
    )
    tables = read_file(file, schema, options.parameters, RateLimitedLogger()).tables
    return max(tables, key=lambda table: len(table.sample) * len(table.columns))


def _has_numeric_header(rows: Sequence[Sequence[str]]) -> bool:
    """Return whether evenly spaced integers, such as years, head columns of fractions."""
    indices = [index for index, cell in enumerate(rows[0]) if is_numeric(cell)]
    if len(indices) < 3 or not all(rows[0][index].isdecimal() for index in indices):
        return False
    steps = {right - left for left, right in pairwise(int(rows[0][index]) for index in indices)}
    cells = [row[index] for row in rows[1:] for index in indices if index < len(row)]
    fraction_count = sum(bool(re.search(r"[.,]\d*[1-9]", cell)) for cell in cells)
    return (
        len(steps) == 1 and 0 not in steps and len(rows) > 5 and fraction_count > 0.8 * len(cells)
    )


def read_numeric_table(file: InputFile, options: ReadOptions) -> NumericDataset:
    """Read the features, ids and labels of a table in any supported format."""
    source_table = open_table(file, _list_header_names(options), options)
    column_count, table = len(source_table.columns), _expand_list_columns(source_table)
    selection = select_columns(table, options)
    indices, layout = selection.feature_indices, selection.create_layout(table)
    sample_text = "\n".join(cells[index] or "" for _, cells in table.sample for index in indices)
    has_decimal_commas = set(_DECIMAL_MARK.findall(sample_text)) == {","}
    blocks, texts = [], {role: list[str]() for role in selection.role_indices}
    for rows in batched(table, 1 + _BLOCK_CELL_COUNT // len(table.columns), strict=False):
        blocks.append(_parse_numbers(table, rows, indices, has_decimal_commas))
        for role, index in selection.role_indices.items():
            texts[role] += [cells[index] or "" for _, cells in rows]
    values = np.concatenate(blocks)
    if (new_keys := source_table.columns[column_count:]) and not options.layout.columns:
        warnings.warn(
            f"Excluded the keys {format_truncated_list(new_keys)} of {table.name}, which its "
            f"first {SAMPLE_ROW_COUNT} records lack.",
            NatmalWarning,
            stacklevel=2,
        )
    if _ends_in_totals(values):
        message = f"Skipped the last row of {table.name}, which is the sum of the others."
        warnings.warn(message, NatmalWarning, stacklevel=2)
        values, texts = values[:-1], {role: cells[:-1] for role, cells in texts.items()}
    ids = [cell.strip() for cell in texts["id"]] if "id" in texts else None
    labels = options.parse_labels(texts["label"], table.name) if "label" in texts else None
    return NumericDataset(table.name, values, ids, labels, layout)


def _list_header_names(options: ReadOptions) -> set[str]:
    parameters, layout = options.parameters, options.layout
    names = parameters.label_column, parameters.id_column, *layout.roles.values()
    keys = (normalize_name(str(name)) for name in (*names, *layout.columns[:5]) if name)
    return {*LABEL_NAMES, "id", *(key for key in keys if not is_numeric(key))}


def _list_element_names(name: str, length: int) -> list[str]:
    return [f"{name}.{index}" for index in range(length)]


def _expand_list_columns(table: Table) -> Table:
    """Replace each column of numeric lists, such as embeddings, by a column per element."""
    lengths = {
        index: len(items)
        for index, cell in enumerate(table.sample[0][1])
        if (items := get_list_items(cell)) and are_numbers(items)
    }
    if not lengths:
        return table
    names: list[str] = []
    for index, name in enumerate(table.columns):
        names += _list_element_names(name, lengths[index]) if index in lengths else [name]

    def expand_rows(rows: Iterator[Row]) -> Iterator[Row]:
        for line, cells in rows:
            expanded_cells = list(cells)
            for index, length in reversed(lengths.items()):
                if len(items := get_list_items(cells[index]) or []) != length:
                    raise InputError(
                        f"{table.name}, line {line:,}, column {table.format_column(index)}: "
                        f"expected {length:,} numbers as in the first row, not {len(items):,}."
                    )
                expanded_cells[index : index + 1] = items
            yield line, expanded_cells

    sample = list(expand_rows(iter(table.sample)))
    rows = expand_rows(table.remaining_rows)
    return replace(table, columns=names, sample=sample, remaining_rows=rows)


def _ends_in_totals(values: Array) -> bool:
    """Among a few rows, or rows that are mostly 0, the last could be the sum by chance."""
    is_conclusive = len(values) > 5 and np.count_nonzero(values[:-1], axis=0).max() > 4
    sums = values[:-1].sum(0, np.float64)
    return bool(is_conclusive and values[-1].any() and np.allclose(values[-1], sums, 1e-3))


def read_numeric_frame(source: Any, options: ReadOptions) -> NumericDataset:
    """Read a data frame. Only its first rows become text, to select the columns as in a file."""
    from narwhals import maybe_get_index

    frame_names = None
    if hasattr(source, "set_axis"):  # pandas allows duplicate names, and narwhals does not
        frame_names = list(source.columns)
        source = source.set_axis(list(map(str, range(len(frame_names)))), axis=1)
    frame = convert_frame(source)
    names, columns, column_samples = list[str](), list[Any](), list[list[Any]]()
    for name, series in zip(
        map(str, frame_names or frame.columns), frame.iter_columns(), strict=True
    ):
        sample = series.head(SAMPLE_ROW_COUNT).to_list()
        if sample and _is_numeric_list(sample[0]):
            matrix = _convert_to_floats(series.to_list(), name)
            names += _list_element_names(name, matrix.shape[1])
            columns += list(matrix.T)
            column_samples += matrix[:SAMPLE_ROW_COUNT].T.tolist()
        else:
            names.append(name)
            columns.append(series)
            column_samples.append(sample)
    rows = (list(map(format_cell, row)) for row in zip(*column_samples, strict=True))
    table = Table("the data frame", names, list(enumerate(rows)), iter(()))
    selection = select_columns(table, options)
    values = np.stack(
        [_convert_to_floats(columns[n], names[n]) for n in selection.feature_indices], 1
    )
    dataset = NumericDataset(table.name, values, layout=selection.create_layout(table))
    cells = {role: list(columns[index]) for role, index in selection.role_indices.items()}
    index = maybe_get_index(frame)
    if index is not None and index.is_unique and list(index) != list(range(len(frame))):
        cells.setdefault("id", list(index))
    if "id" in cells:
        dataset.ids = [format_cell(cell).strip() for cell in cells["id"]]
    if "label" in cells:
        dataset.labels = list(map(format_label, cells["label"]))
        if options.parameters.merge_labels:
            dataset.labels = options.parse_labels(dataset.labels, table.name)
    return dataset


def _is_numeric_list(value: object) -> bool:
    is_list = isinstance(value, list | tuple) or getattr(value, "ndim", 0) == 1
    items = convert_to_list(value) if is_list else []
    return bool(items) and all(isinstance(item, Real) for item in items)


def _convert_to_floats(column: Any, name: str) -> Array:
    try:
        return np.asarray(column.to_numpy() if hasattr(column, "to_numpy") else column, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(
            f'Cannot convert column "{name}" of the data frame to numbers: {error}'
        ) from error


def _parse_numbers(
    table: Table, rows: Sequence[Row], indices: list[int], has_decimal_commas: bool
) -> Array:
    cells = [row[index] or "" for _, row in rows for index in indices]
    cells = [cell.translate(_SWAPPED_MARKS) for cell in cells] if has_decimal_commas else cells
    try:
        values = np.fromiter(map(float, cells), np.float64, len(cells))
    except ValueError:
        values = np.fromiter(map(_parse_number, cells), np.float64, len(cells))
    if len(invalid := np.flatnonzero(~np.isfinite(values))):
        (line, row), index = rows[invalid[0] // len(indices)], indices[invalid[0] % len(indices)]
        cell = (row[index] or "").strip()
        problem = (
            "is missing" if cell.lower() in MISSING_MARKERS else f"{cell[:40]!r} is not a number"
        )
        raise InputError(
            f"{table.name}, line {line:,}, column {table.format_column(index)}: the value "
            f"{problem}. Write a number such as {'1234,5' if has_decimal_commas else '1234.5'}, "
            f"delete the row, or set {format_parameter_name('ignore_columns')}."
        )
    pixels = values.clip(0, 255).astype(np.uint8)  # an eighth of the memory
    return (pixels if (pixels == values).all() else values).reshape(len(rows), -1)


def _parse_number(cell: str) -> float:
    try:
        return float(cell)
    except ValueError:
        return BOOLEAN_VALUES.get(cell.strip().lower(), math.nan)
