"""Selection of a table's text and label columns, identically for training, testing and corpora."""

import statistics
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain

from natmal.io.tabular.parameters import Column, TableParameters
from natmal.io.tabular.records import get_list_items
from natmal.io.tabular.schema import (
    EXAMPLE_NAMES,
    LABEL_NAMES,
    LABEL_NAMES_BY_PRIORITY,
    TEXT_NAMES,
    TableSchema,
)
from natmal.io.tabular.table import ColumnError, Row, Table, is_numeric, normalize_name
from natmal.parameters import format_parameter_name
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_count

_TEXT_COLUMN_HINT = f"Set {format_parameter_name('text_column')} to a column name or number"
_LABEL_COLUMN_HINT = f"Set {format_parameter_name('label_column')} to a column name or number"
# Names that identify a header, but not the role of their column.
_GENERIC_HEADER_NAMES = frozenset(
    {"id", "title", "question", "description", "feedback", "opinion", "제목"}
)


@dataclass(kw_only=True)
class TrainingLayout:
    """How a model's training file was read. Indices are kept only for columns that were named."""

    parameters: TableParameters = field(default_factory=TableParameters)
    delimiter: str | None = None
    width: int = 0
    text_names: Sequence[str] = ()
    text_indices: Sequence[int] = ()
    label_name: str = ""
    label_index: int | None = None
    exact_labels: bool = False
    labels: Sequence[str] = ()


@dataclass
class TextTable:
    table: Table
    text_indices: list[int]
    label_index: int | None

    def iter_rows(
        self, logger: RateLimitedLogger, keeps_prose: bool = False
    ) -> Iterator[tuple[int, str | None, Sequence[str | None]]]:
        """Yield each row's line number, text and cells. Warn of rows that have no text (None)."""
        (index, *other_indices), missing_text_count, first_missing_line = self.text_indices, 0, 0
        keeps_prose &= self.table.delimiter is not None
        for line, cells in self._split_text_lists():
            text = cells[index]
            if other_indices and any(parts := [cells[n] for n in self.text_indices]):
                text = " ".join(filter(None, parts))
            if text is None:
                if keeps_prose and len((cells[0] or "").split()) > 3 and cells[1] is None:
                    text = cells[0]  # a line of prose among the rows, as in a log or a play
                else:
                    missing_text_count, first_missing_line = (
                        missing_text_count + 1,
                        first_missing_line or line,
                    )
            yield line, text, cells
        if missing_text_count:
            logger.warn(
                "Rows without the text column",
                f"{self.table.name} has {format_count(missing_text_count, 'row')} without column "
                f"{self.table.format_column(index)}, first on line {first_missing_line:,}.",
            )

    def _split_text_lists(self) -> Iterable[Row]:
        """Give each text its own row if each record is a class with a list of examples."""
        table, index = self.table, self.text_indices[0]
        labels = [] if self.label_index is None else table.get_sample(self.label_index)
        texts = [text for _, cells in table.sample for text in get_list_items(cells[index]) or ()]
        contains_sentences = 4 * sum(" " in text for text in texts) > len(texts)
        has_examples = texts and normalize_name(table.columns[index]) in EXAMPLE_NAMES
        if not (has_examples or (contains_sentences and 1 < len(set(labels)) == len(table.sample))):
            return table
        return (
            (line, [*cells[:index], text, *cells[index + 1 :]])
            for line, cells in table
            for text in get_list_items(cells[index]) or [cells[index] or ""]
        )


@dataclass(frozen=True)
class ColumnSelector:
    """Selects columns as requested, or else as in training, or else by their names and values."""

    text_columns: Sequence[Column]
    label_column: Column | None = None
    layout: TrainingLayout = field(default_factory=TrainingLayout)
    text_column_hint: str = ""  # appended to the error if text column detection fails

    def create_schema(
        self,
        *other_columns: Column | None,
        is_labeled: bool = False,
        keeps_blank_rows: bool = False,
    ) -> TableSchema:
        layout = self.layout
        columns = *self.text_columns, self.label_column, *other_columns
        keys = [
            normalize_name(str(c)) for c in (*columns, *layout.text_names, layout.label_name) if c
        ]
        column_numbers = [int(column) for column in map(str, columns) if column.isdecimal()]
        names = TEXT_NAMES | LABEL_NAMES | _GENERIC_HEADER_NAMES
        return TableSchema(
            column_names=names | {key for key in keys if not key.isdecimal()},
            min_width=max([1 + is_labeled, layout.width * is_labeled, *column_numbers]),
            is_table_required=any(other_columns),
            keeps_blank_rows=keeps_blank_rows,
            training_parameters=layout.parameters,
            training_delimiter=layout.delimiter,
            training_labels=frozenset(layout.labels),
        )

    def select_tables(
        self, tables: list[Table], logger: RateLimitedLogger, *, is_labeled: bool
    ) -> list[TextTable]:
        """Return the tables with the required columns, preferring those with a known header."""
        valid_selections, errors = [], []
        for table in tables:
            try:
                valid_selections.append(self.select_columns(table, is_labeled))
            except ColumnError as error:
                errors.append((len(table.sample), error))
        if not valid_selections:
            raise max(errors, key=lambda item: item[0])[1]
        named_selections = [
            selection
            for selection in valid_selections
            if normalize_name(selection.table.columns[selection.text_indices[0]]) in TEXT_NAMES
            or self.find_label_column(selection.table) is not None
        ]
        selections = (
            valid_selections if self.text_columns or not named_selections else named_selections
        )
        for table in tables:
            if not any(table is selection.table for selection in selections):
                logger.info(
                    "Skipped sheets", f"Skipped {table.name}: the required columns were not found."
                )
        for selection in selections:
            table, label_index = selection.table, selection.label_index
            source = "column " + " and ".join(map(table.format_column, selection.text_indices))
            if is_labeled and label_index is not None:
                source += f" and the label from column {table.format_column(label_index)}"
            logger.info(f"Took {source}", f"Took the text from {source} of {table.name}.")
        return selections

    def select_columns(self, table: Table, is_labeled: bool) -> TextTable:
        label_index = self.find_label_column(table)
        text_indices = self._find_text_columns(table, label_index)
        if is_labeled and self.label_column is not None:
            label_index = table.require_column(self.label_column, _LABEL_COLUMN_HINT)
        elif is_labeled and label_index is None:
            samples = {
                n: table.get_sample(n) for n in range(len(table.columns)) if n not in text_indices
            }
            populated_indices = [
                n
                for n, cells in samples.items()
                if len(cells) > (not table.columns[n]) * len(table.sample) / 4
            ]
            categorical_indices = [
                n for n in populated_indices if len(set(samples[n])) < 0.8 * len(samples[n])
            ]
            if (label_index := _get_only_item(categorical_indices or populated_indices)) is None:
                raise table.create_column_error("no unambiguous label column", _LABEL_COLUMN_HINT)
        if is_labeled and label_index in text_indices:
            problem = f"column {table.format_column(label_index)} as both the text and the label"
            raise table.create_column_error(problem, f"{_TEXT_COLUMN_HINT}. {_LABEL_COLUMN_HINT}")
        return TextTable(table, text_indices, label_index)

    def find_label_column(self, table: Table) -> int | None:
        if self.label_column is not None:
            return table.find_column(self.label_column)
        if not any(table.columns) and len(table.columns) == self.layout.width:
            return self.layout.label_index
        keys = list(map(normalize_name, table.columns))
        for names in ({normalize_name(self.layout.label_name)} - {""}, *LABEL_NAMES_BY_PRIORITY):
            if indices := [index for index, key in enumerate(keys) if key in names]:
                return _get_only_item(indices)
        return None

    def _find_text_columns(self, table: Table, label_index: int | None) -> list[int]:
        if self.text_columns:
            return [table.require_column(column, _TEXT_COLUMN_HINT) for column in self.text_columns]
        layout = self.layout
        names = [name for name in layout.text_names if name and not name.isdecimal()]
        indices = [index for name in names if (index := table.find_column(name)) is not None]
        if indices and len(indices) == len(layout.text_names):
            return indices
        if layout.text_indices and not any(name and not name.isdecimal() for name in table.columns):
            if len(table.columns) == layout.width:
                return list(layout.text_indices)
            if len(table.columns) == layout.width - 1 and layout.label_index is not None:
                return [index - (index > layout.label_index) for index in layout.text_indices]
        if (index := _detect_text_column(table, label_index, set(layout.labels))) is None:
            raise table.create_column_error(
                "no unambiguous text column", _TEXT_COLUMN_HINT + self.text_column_hint
            )
        return [index]


def _detect_text_column(table: Table, label_index: int | None, labels: set[str]) -> int | None:
    """Return the only column that can be the text."""
    keys = list(map(normalize_name, table.columns))
    if keys.count("text") == 1 or len(keys) == 1:
        return keys.index("text") if "text" in keys else 0
    samples = list(map(table.get_sample, range(len(keys))))
    non_numeric_indices = [
        index
        for index, cells in enumerate(samples)
        if index != label_index and not all(cell in labels or is_numeric(cell) for cell in cells)
    ]
    # Lists of single words, such as tags, and sparse unnamed columns have the lowest priority.
    scalar_indices = [
        n
        for n in non_numeric_indices
        if not _is_word_list(table, n) and (keys[n] or 4 * len(samples[n]) > len(table.sample))
    ]
    character_counts = [sum(map(len, cells)) for cells in samples]
    max_character_count = max(
        (character_counts[index] for index in scalar_indices if " " in "".join(samples[index])),
        default=0,
    )
    prose_indices = [index for index in scalar_indices if _is_prose(samples[index], 2.5)]
    for candidates in (
        [index for index in prose_indices or non_numeric_indices if keys[index] in TEXT_NAMES],
        prose_indices or [index for index in scalar_indices if _is_prose(samples[index], 1.5)],
        [index for index in non_numeric_indices if _is_prose(samples[index], 1.5)]
        or non_numeric_indices,
    ):
        if candidates:  # reject a column with under a quarter of the largest one's text
            return (
                candidates[0]
                if len(candidates) == 1
                and 4 * character_counts[candidates[0]] >= max_character_count
                else None
            )
    return None


def _is_word_list(table: Table, index: int) -> bool:
    lists = [items for _, cells in table.sample if (items := get_list_items(cells[index]))]
    return bool(lists) and not any(" " in item for item in chain.from_iterable(lists))


def _is_prose(cells: list[str], min_word_count: float) -> bool:
    """Return whether cells have several words, or an unspaced script, and are not categorical."""
    word_count = statistics.fmean(len(c.split()) + (not c.isascii()) * len(c) / 10 for c in cells)
    return word_count >= min_word_count and (len(set(cells)) > len(cells) / 10 or word_count >= 5)


def _get_only_item(indices: list[int]) -> int | None:
    return indices[0] if len(indices) == 1 else None
