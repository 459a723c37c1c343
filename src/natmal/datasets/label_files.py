"""Reading of a separate label file, and matching of its rows to the samples."""

import logging
import unicodedata
from collections import Counter
from pathlib import PurePosixPath

from natmal.datasets.numeric_dataset import NumericDataset
from natmal.datasets.numeric_options import ReadOptions
from natmal.datasets.numeric_tables import open_table
from natmal.errors import InputError
from natmal.io.inputs import InputFile
from natmal.io.tabular.schema import LABEL_NAMES
from natmal.io.tabular.table import is_numeric, normalize_name
from natmal.parameters import format_parameter_name

logger = logging.getLogger(__name__)


def read_label_file(file: InputFile, dataset: NumericDataset, options: ReadOptions) -> list[str]:
    """Return the labels, matched by id if a column has the samples' ids, or else in file order."""
    label_column = options.parameters.label_column or options.layout.overrides.get("label_column")
    key = normalize_name(str(label_column or "label"))
    table = open_table(file, {"label", "labels", *([] if is_numeric(key) else [key])}, options)
    rows = [table.columns] * any(table.columns) + [cells for _, cells in table]
    # A JSON row is shorter than the header if it precedes a new key.
    columns = [
        [(row[index] or "").strip() if index < len(row) else "" for row in rows]
        for index in range(len(table.columns))
    ]
    named_columns = [
        cells
        for cells in columns
        if normalize_name(cells[0]) in LABEL_NAMES and cells.count(cells[0]) < 2
    ]
    candidates = named_columns
    if label_column is not None and len(columns) > 1:
        advice = f"Correct {format_parameter_name('label_column')}"
        candidates = [columns[table.require_column(label_column, advice)]]
    if dataset.ids and len(columns) > 1:
        matches = [(cells, indices) for cells in columns for indices in _match_ids(dataset, cells)]
        # The last of equal matches wins, since the first column may only number the rows.
        ids, indices = min(reversed(matches), key=lambda match: match[1].count(None))
        labels = (candidates or [cells for cells in columns if cells is not ids])[-1]
        if labels is not ids and 2 * indices.count(None) < len(indices):
            if None in indices:
                missing_id = dataset.get_id(indices.index(None))
                raise InputError(f"{file.name} needs exactly one row for {missing_id}.")
            logger.info(f"Matched the labels of {file.name} by id.")
            cells = [labels[index] for index in indices if index is not None]
            return options.parse_labels(cells, file.name)
    labels = (candidates or columns)[-1]
    if (has_header := options.parameters.header) is None:
        # A list of words does not show whether it has a header, but one extra line may.
        could_be_header = labels.count(labels[0]) == 1 or labels[0] == "0"  # pandas' default name
        has_header = bool(named_columns) or (len(labels) == len(dataset) + 1 and could_be_header)
    return options.parse_labels(labels[has_header:], file.name)


def _match_ids(dataset: NumericDataset, cells: list[str]) -> list[list[int | None]]:
    """Return the index of each sample's unique cell: by file stem, by file name and by path."""
    paths = (_normalize_path(cell).split("/") for cell in cells)
    suffixes = [
        ("/".join(parts[start:]), index)
        for index, parts in enumerate(paths)
        for start in range(len(parts))
    ]
    counts = Counter(suffix for suffix, _ in suffixes)
    indices = {suffix: index for suffix, index in suffixes if counts[suffix] == 1}
    ids = list(map(_normalize_path, dataset.ids or ()))
    files = list(map(PurePosixPath, ids if dataset.is_from_image_files else ()))
    short_ids = [file.stem for file in files], [file.name for file in files]
    variants = [*(variant for variant in short_ids if len(set(variant)) == len(ids)), ids]
    return [list(map(indices.get, variant)) for variant in variants]


def _normalize_path(path: str) -> str:
    """Replace the backslashes of Windows and the decomposed characters of macOS."""
    return unicodedata.normalize("NFC", path.replace("\\", "/"))
