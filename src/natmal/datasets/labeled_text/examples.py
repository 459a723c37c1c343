"""Texts and their labels, from Python objects or from files."""

import os
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

from natmal.datasets.labeled_text.batches import read_document, read_texts
from natmal.datasets.labeled_text.class_paths import find_class_root, get_class_names
from natmal.datasets.labeled_text.layout import (
    LabeledTextParameters,
    create_selector,
    describe_layout,
    uses_exact_labels,
)
from natmal.datasets.labels import (
    Label,
    canonicalize_labels,
    convert_labels,
    create_multilabel_error,
)
from natmal.errors import InputError
from natmal.io.encoding import NotTextError
from natmal.io.files import expand_user_path
from natmal.io.inputs import InputFile, format_path, open_inputs
from natmal.io.lines import iter_lines
from natmal.io.tabular.columns import TextTable, TrainingLayout
from natmal.io.tabular.reader import FASTTEXT_LABEL, read_file, skip_non_text_files
from natmal.io.tabular.records import get_list_items, read_frame, read_records
from natmal.io.tabular.table import Table, TypedCell
from natmal.parameters import format_parameter_name
from natmal.text.text_batch import TextBatch
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.values import is_data_frame


@dataclass
class Examples:
    name: str
    texts: TextBatch
    labels: list[Label | None]  # None for a row without a label
    layout: TrainingLayout
    is_from_file: bool = False


def read_examples(
    source: Any, labels: Any, parameters: LabeledTextParameters, layout: TrainingLayout
) -> Examples:
    """Read texts with their `labels`, or else paths, a data frame or mappings that have both."""
    if labels is not None:
        texts, selection = read_texts(
            Path(source) if isinstance(source, str) else source, parameters, layout
        )
        if len(texts) != len(labels := convert_labels(labels)):
            raise InputError(
                f"There are {len(texts):,} texts but {len(labels):,} labels. "
                "Pass one label for each text."
            )
        return Examples("the data", texts, labels, describe_layout(parameters, selection))
    reader = _ExampleReader(parameters, layout)
    if is_data_frame(source):
        reader.add_tables([read_frame(source)])
        return reader.create_examples("the data frame", is_from_file=False)
    source = [Path(source)] if isinstance(source, str | os.PathLike) else source
    items: list[Any] = list(source) if isinstance(source, Iterable) else []
    if items and all(isinstance(item, Mapping) for item in items):
        reader.add_tables([read_records("the records", enumerate(items, 1))])
        return reader.create_examples("the records", is_from_file=False)
    if not items or not all(isinstance(item, os.PathLike) for item in items):
        raise InputError("Pass texts and their labels, or the path of a labeled file.")
    paths = list(map(Path, items))
    for path, label in zip_longest(paths, get_class_names(paths, reader.selector, parameters)):
        if label is None:
            reader.add_path(path)
        else:
            reader.add_class(path, label)
    name = format_path(paths[0]) if len(paths) == 1 else "the files"
    return reader.create_examples(name, is_from_file=True)


class _ExampleReader:
    """Collects the rows of any number of files, with the location of each."""

    def __init__(self, parameters: LabeledTextParameters, layout: TrainingLayout) -> None:
        self._parameters, self._layout, self._logger = parameters, layout, RateLimitedLogger()
        self.selector = create_selector(parameters, layout)
        self._selection: TextTable | None = None
        self._texts: list[str] = []
        self._labels: list[Any] = []
        self._lines: list[int] = []
        self._sources: list[tuple[int, str]] = []  # the index of each one's first row, and its name

    def create_examples(self, name: str, is_from_file: bool) -> Examples:
        self._logger.close()
        cells, parameters = self._labels, self._parameters
        for index, cell in enumerate(cells) if TypedCell in map(type, cells) else ():
            if len(items := get_list_items(cell) or []) > 1:
                raise create_multilabel_error(self._locate_row(index), items)
            if type(cell) is TypedCell:  # only labels from Python keep their type
                is_typed = not (is_from_file or isinstance(cell.value, list))
                cells[index] = cell.value if is_typed else str(cell)
        if is_from_file:
            is_exact = uses_exact_labels(parameters, self._layout)
            rules = LabeledTextParameters(
                exact_labels=is_exact, merge_labels=parameters.merge_labels
            )
            labels = canonicalize_labels(cells, rules, self._locate_row, self._layout.labels)
        else:
            labels = convert_labels(cells)
        layout = describe_layout(parameters, self._selection)
        return Examples(name, TextBatch(self._texts), labels, layout, is_from_file)

    def add_path(self, path: Path) -> None:
        root, previous_count = find_class_root(path), len(self._texts)
        for file in open_inputs(path):
            with skip_non_text_files(file, self._logger):
                if root is None:
                    self._add_file(file)
                else:
                    self._add_document(file, root)
        if len(self._texts) == previous_count:
            raise InputError(
                f"Found no labeled text in {format_path(path)}. "
                "A directory needs a directory for each class, with a file for each text."
            )

    def add_class(self, path: Path, label: str) -> None:
        batch, self._selection = read_texts(path, self._parameters, self._layout)
        rows = [(line, text) for line, text in enumerate(batch.items, 1) if text.strip()]
        if not rows:
            raise InputError(f"Found no text in {path}.")
        distinct_texts = {text.strip() for _, text in rows}
        is_short = all(len(text.split()) <= 3 and len(text) <= 60 for text in distinct_texts)
        if path.is_file() and is_short and 1 < len(distinct_texts) <= len(rows) / 2:
            raise InputError(
                f"{path} looks like a label for each line of another file, not like the texts of "
                f"a class. If line N labels line N, join them first: paste TEXTS {path} > data.tsv"
            )
        self._sources.append((len(self._texts), str(path)))
        for line, text in rows:
            self._add_row(text, label, line)
        self._logger.info("Took names", f'Took the label "{label}" from the name of {path}.')

    def add_tables(self, tables: list[Table]) -> None:
        texts, labels, lines = self._texts, self._labels, self._lines
        for selection in self.selector.select_tables(tables, self._logger, is_labeled=True):
            self._selection, label_index = selection, selection.label_index or 0
            self._sources.append((len(texts), selection.table.name))
            for line, text, cells in selection.iter_rows(self._logger):
                if text is not None:  # `iter_rows` warns of the others
                    texts.append(text)
                    labels.append(label if (label := cells[label_index]) is not None else "")
                    lines.append(line)

    def _add_file(self, file: InputFile) -> None:
        schema = self.selector.create_schema(is_labeled=True)
        content = read_file(file, schema, self._parameters, self._logger)
        if content.tables:
            self.add_tables(content.tables)
            return
        if not content.is_fasttext:
            raise NotTextError(
                f"Found no labels in {file.name}: it is not a table, and its lines do not start "
                f"with __label__. If it is a table, set {format_parameter_name('delimiter')}. "
                "If it contains one class, pass it with the files of the others."
            )
        self._sources.append((len(self._texts), file.name))
        for number, line in enumerate(iter_lines(file.name, content.chunks), 1):
            if line.strip():
                parts = FASTTEXT_LABEL.split(line)
                if len(parts) > 3 and len(set(parts[1::2])) > 1:
                    raise create_multilabel_error(f"{file.name}, line {number:,}", parts[1::2])
                self._add_row("".join(parts[::2]), parts[1] if len(parts) > 1 else "", number)

    def _add_document(self, file: InputFile, root: Path) -> None:
        path = expand_user_path(file.name)
        directories = path.relative_to(root).parts[:-1] if path.is_relative_to(root) else ()
        if not directories:
            self._logger.info("In no class", f"Skipped {file.name}: it is in no class's directory.")
        elif len(directories) > 1:
            raise InputError(
                f"{path.parent} is a nested directory, so its class is not clear. "
                f"Pass the directory that contains the classes, such as {root / directories[0]}."
            )
        else:
            text = read_document(file, self._parameters.encoding, self._logger)
            self._sources.append((len(self._texts), file.name))
            self._add_row(text, directories[0], 1)

    def _add_row(self, text: str, label: str, line: int) -> None:
        self._texts.append(text)
        self._labels.append(label)
        self._lines.append(line)

    def _locate_row(self, index: int) -> str:
        source_index = bisect_right(self._sources, index, key=lambda source: source[0]) - 1
        return f"{self._sources[source_index][1]}, line {self._lines[index]:,}"
