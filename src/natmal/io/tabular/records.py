"""Tables of named values: JSON objects, Python mappings, and the rows of frames and Parquet."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import chain, islice
from typing import IO, Any

from natmal.errors import InputError, MissingExtraError
from natmal.io.tabular.table import SAMPLE_ROW_COUNT, Row, Table, TypedCell, format_cell

MAX_DEPTH = 8  # a value that is nested more deeply stays one cell


def read_records(name: str, records: Iterable[tuple[int, object]]) -> Table:
    """Return a table with a column for every key. A nested key is named outer.inner."""
    columns: list[str] = []
    exact_keys: set[str] = set()
    spellings: dict[str, str] = {}

    def iter_rows() -> Iterator[Row]:
        for line, record in records:
            cells = _flatten_value("", record, 0, {})
            for key in [] if cells.keys() <= exact_keys else [*cells]:
                # `Text` continues the column `text`, unless the record has both.
                column = spellings.setdefault(key.strip().casefold(), key)
                if key not in exact_keys and column not in cells:
                    cells[column] = cells[key]
                elif key not in exact_keys:
                    exact_keys.add(key)
                    columns.append(key)
            yield line, list(map(cells.get, columns))

    rows = iter_rows()
    sample = list(islice(rows, SAMPLE_ROW_COUNT))
    sample = [(line, [*cells, *[None] * (len(columns) - len(cells))]) for line, cells in sample]
    return Table(name, columns, sample, rows)


def _flatten_value(key: str, value: Any, depth: int, cells: dict[str, str]) -> dict[str, str]:
    """Add the cells of `value` to `cells`, and return `cells`."""
    if isinstance(value, Mapping) and depth < MAX_DEPTH and (value or not key):
        for inner_key, item in value.items():
            path = f"{key}.{inner_key}" if key else str(inner_key)
            if type(item) is str:
                cells[path] = item
            elif type(item) in (int, float):  # the general case is several times slower
                cells[path] = _create_typed_cell(format_cell(item), item)
            else:
                _flatten_value(path, item, depth + 1, cells)
    elif isinstance(value, str):
        cells[key] = value
    elif (isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0) and depth < MAX_DEPTH:
        # In a list of objects, such as the messages of a chat, each key makes one cell.
        lists: dict[str, list[str]] = {} if len(value) else {key: []}
        for item in value:
            for path, cell in _flatten_value(key, item, depth + 1, {}).items():
                lists.setdefault(path, []).append(cell)
        for path, items in lists.items():
            cells[path] = _create_typed_cell(" ".join(items), items)
    else:
        cells[key] = _create_typed_cell(format_cell(value), value)
    return cells


def _create_typed_cell(text: str, value: object) -> TypedCell:
    cell = TypedCell(text)
    cell.value = value
    return cell


def get_list_items(cell: str | None) -> list[str] | None:
    """Return the items of a cell that was a list, and None for any other cell."""
    return cell.value if type(cell) is TypedCell and isinstance(cell.value, list) else None


def convert_frame(frame: Any) -> Any:
    """Return a pandas, Polars or Arrow table as an eager narwhals frame."""
    import narwhals

    if hasattr(frame, "to_struct_array"):  # narwhals accepts Arrow's Table, but not RecordBatch
        import pyarrow

        frame = pyarrow.table(frame)
    elif hasattr(frame, "loc") and frame.columns.has_duplicates:  # pandas allows them
        frame = frame.loc[:, ~frame.columns.duplicated(keep="last")]
    try:
        converted = narwhals.from_native(frame)
    except (TypeError, narwhals.exceptions.NarwhalsError) as error:
        raise InputError(f"Cannot read the {type(frame).__name__} as a table: {error}") from error
    return converted.collect() if isinstance(converted, narwhals.LazyFrame) else converted


def read_frame(frame: Any) -> Table:
    rows = convert_frame(frame).iter_rows(named=True)
    return read_records("the data frame", enumerate(rows, 1))


def iter_parquet_records(name: str, stream: IO[bytes]) -> Iterator[object]:
    try:
        from pyarrow import ArrowException, parquet
    except ImportError as error:
        raise MissingExtraError(f"Reading the Parquet file {name}", "parquet") from error
    try:
        batches = parquet.ParquetFile(stream).iter_batches(batch_size=1024)
        yield from chain.from_iterable(batch.to_pylist() for batch in batches)
    except (ArrowException, OverflowError, ValueError) as error:
        raise InputError(f"Cannot read the Parquet file {name}: {error}") from error
