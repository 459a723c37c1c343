"""The parameters of reading labeled text, and the stored layout of a training file."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from natmal.datasets.labels import Label, LabelParameters
from natmal.io.tabular.columns import ColumnSelector, TextTable, TrainingLayout
from natmal.io.tabular.parameters import TableParameters, TextTableParameters, list_columns

_OVERRIDE_KEYS = ("encoding", "delimiter", "header", "records_path")


@dataclass(kw_only=True, eq=False)
class LabeledTextParameters(LabelParameters, TextTableParameters):
    """The format of a table, and the columns of its texts and labels."""


def create_selector(parameters: LabeledTextParameters, layout: TrainingLayout) -> ColumnSelector:
    return ColumnSelector(list_columns(parameters.text_column), parameters.label_column, layout)


def uses_exact_labels(parameters: LabelParameters, layout: TrainingLayout) -> bool:
    """Return whether labels must match exactly. `merge_labels` overrides the stored layout."""
    return parameters.exact_labels or (layout.exact_labels and not parameters.merge_labels)


def describe_layout(
    parameters: LabeledTextParameters, selection: TextTable | None
) -> TrainingLayout:
    """Return the layout of a training file, of which `selection` is the last table, if any."""
    overrides = TableParameters(**{key: getattr(parameters, key) for key in _OVERRIDE_KEYS})
    layout = TrainingLayout(parameters=overrides, exact_labels=parameters.exact_labels)
    if selection:
        table, label_index = selection.table, selection.label_index
        layout.delimiter, layout.width = table.delimiter, len(table.columns)
        layout.text_names = [table.columns[index] for index in selection.text_indices]
        layout.label_name = "" if label_index is None else table.columns[label_index]
        if parameters.text_column is not None or parameters.label_column is not None:
            layout.text_indices, layout.label_index = selection.text_indices, label_index
    return layout


def serialize_layout(layout: TrainingLayout) -> dict[str, Any]:
    """Return the `columns` field of a classifier's file."""
    return {
        "text": next(iter(layout.text_names), ""),
        "label": layout.label_name,
        "texts": list(layout.text_names),
        "text_indices": list(layout.text_indices),
        "label_index": layout.label_index,
        "width": layout.width,
        "delimiter": layout.delimiter,
        "exact_labels": layout.exact_labels,
        "overrides": {key: getattr(layout.parameters, key) for key in _OVERRIDE_KEYS},
    }


def parse_layout(stored: Mapping[str, Any], classes: Sequence[Label]) -> TrainingLayout:
    """Invert `serialize_layout`. Every key but `text` and `label` is optional."""
    overrides, label_index = dict(stored.get("overrides", {})), stored.get("label_index")
    return TrainingLayout(
        parameters=TableParameters(**{key: overrides.get(key) for key in _OVERRIDE_KEYS}),
        delimiter=stored.get("delimiter"),
        width=int(stored.get("width", 0)),
        text_names=list(map(str, stored.get("texts", [stored["text"]]))),
        text_indices=list(map(int, stored.get("text_indices", ()))),
        label_name=str(stored["label"]),
        label_index=None if label_index is None else int(label_index),
        exact_labels=bool(stored.get("exact_labels")),
        labels=list(map(str, classes)),
    )
