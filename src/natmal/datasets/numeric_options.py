"""How numeric data is read: the user's parameters, and the layout of a model's training data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

from natmal.datasets.labels import LabelParameters, canonicalize_labels
from natmal.errors import InputError
from natmal.io.tabular.parameters import COLUMN, Column
from natmal.io.tabular.table import format_cell
from natmal.parameters import Constraint, convert_numpy_scalars, declare_parameter

COLUMN_PARAMETERS = ("id_column", "label_column", "ignore_columns")
_STORED_PARAMETERS = (
    "encoding", "delimiter", "header", "records_path", "exact_labels", "merge_labels",
    *COLUMN_PARAMETERS,
)  # fmt: skip
_NAME = Constraint("a name", lambda value: isinstance(value, str))


@dataclass(kw_only=True, eq=False)
class NumericDataParameters(LabelParameters):
    """The location of the samples in a file."""

    array: str | None = declare_parameter(
        None, _NAME, "the name of the array in an .npz file (default: the largest)"
    )
    id_column: Column | None = declare_parameter(
        None, COLUMN, "the name or number of a table's id column (default: detected)"
    )
    ignore_columns: str | None = declare_parameter(
        None, _NAME, "names or numbers of columns to exclude, separated by commas"
    )

    def get_overrides(self) -> dict[str, Any]:
        """Return the parameters that override detection, which a model stores."""
        values = {name: getattr(self, name) for name in _STORED_PARAMETERS}
        defaults = NumericDataParameters()
        return convert_numpy_scalars(
            {name: value for name, value in values.items() if value != getattr(defaults, name)}
        )


@dataclass(frozen=True)
class TableLayout:
    """How a dataset was read. A model reads later tables with the layout of its training data."""

    columns: list[str] = field(default_factory=list)  # the features' names, if they have any
    roles: dict[str, str] = field(default_factory=dict)  # the names of the "id" and "label" columns
    overrides: dict[str, Any] = field(default_factory=dict)
    # Each column's "feature", "id", "label" or "ignored", for a table with no matching names.
    column_roles: list[str] = field(default_factory=list)

    def to_metadata(self) -> dict[str, Any]:
        """Return the fields of a model file. Without overrides, detection reproduces the layout."""
        metadata: dict[str, Any] = {"columns": self.columns, "roles": self.roles}
        if self.overrides:
            metadata["reading"] = {"overrides": self.overrides, "column_roles": self.column_roles}
        return metadata

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, Any]) -> Self:
        """Validate the fields of a model file, ignoring unknown overrides."""
        reading_metadata = metadata.get("reading", {"overrides": {}, "column_roles": []})
        stored_overrides = reading_metadata["overrides"]
        parameters = NumericDataParameters(
            **{
                name: stored_overrides[name]
                for name in _STORED_PARAMETERS
                if name in stored_overrides
            }
        )
        column_roles = list(reading_metadata["column_roles"])
        if column_roles and "feature" not in column_roles:
            raise ValueError("column_roles has no feature")
        return cls(metadata["columns"], metadata["roles"], parameters.get_overrides(), column_roles)


@dataclass(frozen=True)
class ReadOptions:
    """The parameters of one read, with the layout and the classes of a trained model."""

    parameters: NumericDataParameters
    layout: TableLayout = field(default_factory=TableLayout)
    classes: Sequence[str] = ()
    requires_labels: bool = False

    def parse_labels(self, cells: list[str], source: str) -> list[str]:
        """Return the labels in a table's cells, with "" for a missing one."""
        is_explicit = self.parameters.exact_labels or self.parameters.merge_labels
        overrides = self.parameters.get_overrides() if is_explicit else self.layout.overrides
        label_parameters = LabelParameters(
            exact_labels="exact_labels" in overrides, merge_labels="merge_labels" in overrides
        )
        cells = cells if label_parameters.exact_labels else list(map(format_label, cells))
        try:
            labels = canonicalize_labels(
                cells, label_parameters, lambda index: f"{source}, row {index + 1:,}", self.classes
            )
        except InputError:
            if self.requires_labels:
                raise
            return cells  # The model does not use them, so ambiguous labels stay as written.
        return ["" if label is None else str(label) for label in labels]

    def remove_table_overrides(self) -> Self:
        """Return the options for a second file, which the first one's format does not describe."""
        parameters = NumericDataParameters(
            encoding=self.parameters.encoding,
            exact_labels=self.parameters.exact_labels,
            merge_labels=self.parameters.merge_labels,
        )
        overrides = {
            name: value
            for name, value in self.layout.overrides.items()
            if name in ("encoding", "exact_labels", "merge_labels")
        }
        return replace(self, parameters=parameters, layout=TableLayout(overrides=overrides))


def format_label(label: object) -> str:
    """Return a label as a string, in which 7.0 and 7.000e+00 are 7."""
    text = format_cell(label).strip()
    try:
        number = float(text)
    except ValueError:
        return text
    return str(int(number)) if "." in text and number.is_integer() else text
