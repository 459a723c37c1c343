"""Selection of a table's feature, id and label columns."""

import logging
import re
import warnings
from dataclasses import dataclass

from natmal.datasets.numeric_options import COLUMN_PARAMETERS, ReadOptions, TableLayout
from natmal.errors import NatmalWarning
from natmal.io.tabular.schema import LABEL_NAMES
from natmal.io.tabular.table import MISSING_MARKERS, Table, is_numeric, normalize_name
from natmal.parameters import format_parameter_name
from natmal.utils.formatting import format_count

BOOLEAN_VALUES = {"true": 1.0, "false": 0.0}

_INDEX_NAME = re.compile(r"|index( level \d+)?")  # what pandas calls its index in CSV and Parquet
_ID_NAME = re.compile(
    r"(.* )?id|idx|index( level \d+)?|no\.?|unnamed: 0|(file ?)?name|번호|아이디|이름"
)
# Numbers under any other label name, such as polarity, are measurements.
_NUMERIC_LABEL_NAMES = {"label", "labels", "class", "target", "category", "라벨", "레이블", "분류"}
_DATE_OR_TIME = re.compile(r"\d[-/:]\d")

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class ColumnSelection:
    """The indices of a table's features, and of its "id" and "label" columns."""

    feature_indices: list[int]
    role_indices: dict[str, int]

    def create_layout(self, table: Table) -> TableLayout:
        """Return the layout with which a model finds these columns in later tables."""
        roles = dict.fromkeys(self.feature_indices, "feature")
        roles |= {index: role for role, index in self.role_indices.items()}
        return TableLayout(
            [table.columns[index] for index in self.feature_indices] if any(table.columns) else [],
            {role: table.columns[index] for role, index in self.role_indices.items()},
            column_roles=[roles.get(index, "ignored") for index in range(len(table.columns))],
        )


def select_columns(table: Table, options: ReadOptions) -> ColumnSelection:
    """Select columns as requested, or else as in training, or else by their names and values."""
    parameters, layout = options.parameters, options.layout
    keys = list(map(normalize_name, table.columns))
    feature_keys = list(map(normalize_name, layout.columns)) if any(keys) else []
    # Duplicate names, or numbers that this table lacks, identify nothing: then the order decides.
    if len(set(feature_keys)) < len(feature_keys) or (
        are_numbers(feature_keys) and set(feature_keys) - set(keys)
    ):
        feature_keys = []
    if not feature_keys and (selection := _select_by_position(table, options)):
        return selection
    # A column that was requested in training need not be in later tables.
    roles = {
        role: table.require_column(name, f"Correct {format_parameter_name(f'{role}_column')}")
        for role, name in (("id", parameters.id_column), ("label", parameters.label_column))
        if name is not None
        and normalize_name(str(name)) != normalize_name(layout.roles.get(role, ""))
    }
    ignored_names = [] if feature_keys else (parameters.ignore_columns or "").split(",")
    advice = f"Correct {format_parameter_name('ignore_columns')}"
    ignored = {table.require_column(name.strip(), advice) for name in ignored_names if name}
    for role, name in layout.roles.items():
        if name and normalize_name(name) in keys:
            roles.setdefault(role, keys.index(normalize_name(name)))
    assigned, feature_key_set = {*ignored, *roles.values()}, set(feature_keys) - {""}
    samples = {
        index: cells
        for index, key in enumerate(keys)
        if index not in assigned and key not in feature_key_set
        if (cells := table.get_sample(index)) or key
    }
    detected_roles, non_features = _detect_roles(table, samples)
    roles |= {role: index for role, index in detected_roles.items() if role not in roles}
    if roles:
        sources = (f"the {role} from column {table.format_column(n)}" for role, n in roles.items())
        logger.info(f"Took {' and '.join(sources)} of {table.name}.")
    if feature_keys:
        advice = "The model was trained on it"
        # `require_column` takes linear time, so call it only for a name without an exact match.
        indices = {name: index for index, name in reversed(list(enumerate(table.columns)))}
        feature_indices = [
            indices[name] if name in indices else table.require_column(name, advice)
            for name in layout.columns
        ]
        return ColumnSelection(feature_indices, roles)
    if not (feature_indices := [index for index in samples if index not in non_features]):
        raise table.create_column_error("no columns of numbers", "An autoencoder needs numbers")
    if excluded := sorted(non_features - set(roles.values())):
        warnings.warn(
            f"Excluded {format_count(len(excluded), 'column')} of {table.name} with texts, ids or "
            f"labels: {', '.join(map(table.format_column, excluded[:10]))}.",
            NatmalWarning,
            stacklevel=2,
        )
    return ColumnSelection(feature_indices, roles)


def _select_by_position(table: Table, options: ReadOptions) -> ColumnSelection | None:
    """Repeat the selection that was requested in training, if the table has the same width."""
    stored, requested = options.layout.overrides, options.parameters.get_overrides()
    roles = options.layout.column_roles
    if (
        len(roles) != len(table.columns)
        or stored.keys().isdisjoint(COLUMN_PARAMETERS)
        or any(
            name in requested and requested[name] != stored.get(name) for name in COLUMN_PARAMETERS
        )
    ):
        return None
    return ColumnSelection(
        [index for index, role in enumerate(roles) if role == "feature"],
        {role: index for index, role in enumerate(roles) if role in ("id", "label")},
    )


def _detect_roles(table: Table, samples: dict[int, list[str]]) -> tuple[dict[str, int], set[int]]:
    """Return the id and the label among the columns in `samples`, and all non-feature columns."""
    keys = list(map(normalize_name, table.columns))
    texts = [index for index, cells in samples.items() if not are_numbers(cells)]
    ids = [index for index, cells in samples.items() if _is_id_column(table, index, cells)]
    labels = [
        index
        for index in samples
        if keys[index] in LABEL_NAMES and (keys[index] in _NUMERIC_LABEL_NAMES or index in texts)
    ]
    distinct = [index for index in texts if len(set(samples[index])) == len(table.sample)]
    repeating = [index for index in texts if index not in ids + distinct and samples[index]]
    named_ids = [index for index in ids if not _INDEX_NAME.fullmatch(keys[index])]
    roles = {}
    if ids or distinct:
        roles["id"] = (named_ids + [index for index in ids if keys[index]] + distinct + ids)[0]
    if labels or len(repeating) == 1:
        roles["label"] = (labels or repeating)[0]
    return roles, {*texts, *ids, *labels}


def are_numbers(cells: list[str]) -> bool:
    """Return whether most cells are numbers, so a typo or empty column is reported, not dropped."""
    filled = [cell for cell in map(str.lower, cells) if cell not in MISSING_MARKERS]
    number_count = sum(
        cell in BOOLEAN_VALUES or (is_numeric(cell) and not _DATE_OR_TIME.search(cell))
        for cell in filled
    )
    return 2 * number_count >= len(filled)


def _is_id_column(table: Table, index: int, cells: list[str]) -> bool:
    """Decide by the name (PassengerId, but not Humid), or by a first column of row numbers."""
    name = normalize_name(re.sub(r"(?<=[a-z])(?=I[dD]$)", " ", table.columns[index]))
    if name in ("no", "index") and any(re.fullmatch(r"-?\d*[.,]\d*[1-9].*", c) for c in cells):
        return False  # a measurement, such as of nitric oxide
    counters = ([str(n) for n in range(start, start + len(cells))] for start in (0, 1))
    is_unnamed = not name and any(table.columns)  # as pandas writes its index
    is_row_index = index == 0 and (is_unnamed or (len(cells) > 9 and cells in counters))
    return bool(_ID_NAME.fullmatch(name)) or is_row_index
