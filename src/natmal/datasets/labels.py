"""The label encoder: from labels as users write them to class indices."""

import logging
import math
import re
import reprlib
import statistics
import unicodedata
import warnings
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError, NatmalWarning, SettingError
from natmal.io.tabular.parameters import COLUMN, Column, TableParameters
from natmal.io.tabular.records import convert_frame
from natmal.io.tabular.table import MISSING_MARKERS, is_numeric
from natmal.parameters import BOOLEAN, declare_parameter, format_parameter_name
from natmal.text.validation import is_token_list
from natmal.utils.formatting import format_count, format_truncated_list
from natmal.utils.values import convert_to_list, is_data_frame, is_missing

type Label = str | int | float | bool
NO_LABEL = -1

_MIN_FREQUENT_COUNT = 3
_LIST = re.compile(r"""[\[{(]\s*('[^']*'|"[^"]*"|\d+)(\s*,\s*('[^']*'|"[^"]*"|\d+))+\s*[\]})]""")
_EXACT, _MERGE = map(format_parameter_name, ("exact_labels", "merge_labels"))

_logger = logging.getLogger(__name__)


@dataclass(kw_only=True, eq=False)
class LabelParameters(TableParameters):
    """The format of a table, and how its labels are read."""

    label_column: Column | None = declare_parameter(
        None, COLUMN, "the name or number of a table's label column (default: detected)"
    )
    exact_labels: bool = declare_parameter(False, BOOLEAN, "take labels exactly as written")
    merge_labels: bool = declare_parameter(
        False, BOOLEAN, "merge spellings such as Pos and pos, however frequent both are"
    )

    def validate_parameters(self) -> None:
        super().validate_parameters()
        if self.exact_labels and self.merge_labels:
            raise SettingError(f"Set {_EXACT} or {_MERGE}, not both.")


def convert_labels(source: Any) -> list[Label | None]:
    """Return Python's labels as built-in values, with None for each missing or blank one."""
    if is_data_frame(source):
        source = convert_frame(source).to_numpy()
    if not is_token_list(source):
        raise InputError(f"Pass a list of labels, one for each text, not {reprlib.repr(source)}.")
    if getattr(source, "ndim", 1) == 2:
        source = np.asarray(source)
        source = source[:, 0] if source.shape[1] == 1 else source
    labels = convert_to_list(source)
    if not set(map(type, labels)) <= {str, int}:
        labels = [_convert_label(label, index) for index, label in enumerate(labels)]
    blanks = {label for label in set(labels) if isinstance(label, str) and not label.strip()}
    return [None if label in blanks else label for label in labels] if blanks else labels


def _convert_label(label: object, index: int) -> Label | None:
    label = label.item() if isinstance(label, np.generic) else label
    if is_missing(label):
        return None
    if isinstance(label, str | int | float) and label not in (np.inf, -np.inf):
        return label
    if isinstance(label, Collection) and is_token_list(label) and len(label) > 1:
        raise create_multilabel_error(f"The row at index {index:,}", list(map(str, label)))
    raise InputError(
        f"A label is a string or a number, but the one at index {index:,} is {reprlib.repr(label)}."
    )


def create_multilabel_error(location: str, labels: Sequence[str], advice: str = "") -> InputError:
    return InputError(
        f"{location} has several labels: {format_truncated_list(labels)}. A text has one label, "
        f"so keep one, or join them with _ to make a class of the combination.{advice}"
    )


def normalize_label(label: object) -> str:
    """Return what the spellings of a label share. They differ in case, width or a final period."""
    key = unicodedata.normalize("NFKC", _trim_label(str(label))).casefold()
    return re.sub(r"(?<=\w)\.$", "", key)


def _trim_label(cell: str) -> str:
    """Remove what cannot distinguish classes. pandas writes 1 as 1.0 beside an empty cell."""
    cell = unicodedata.normalize("NFC", cell.strip().removeprefix("__label__"))
    return re.sub(r"^(-?\d+)\.0+$", r"\1", cell)


def canonicalize_labels(
    cells: Sequence[str],
    parameters: LabelParameters,
    locate_row: Callable[[int], str],
    classes: Sequence[Label] = (),
) -> list[Label | None]:
    """Return a file's labels in their most frequent spellings, with None for a missing one.

    A spelling of one of a trained model's `classes` stays as it is, for `match_labels`.
    """
    counts = Counter({str(cell): count for cell, count in Counter(cells).items() if cell.strip()})
    names: dict[str, str | None] = {cell: cell for cell in counts}
    groups: dict[str, Counter[str]] = {}  # the spellings of each label, most frequent first
    for cell, count in () if parameters.exact_labels else counts.most_common():
        groups.setdefault(normalize_label(cell), Counter())[cell] = count
    numeric_sizes = [group.total() for key, group in groups.items() if is_numeric(key)]
    is_numbered = numeric_sizes and all(is_numeric(k) or k in MISSING_MARKERS for k in groups)
    class_keys, merges = set(map(normalize_label, classes)), []
    may_merge = parameters.merge_labels or bool(classes)

    def locate_group(group: Counter[str]) -> str:
        return locate_row(cells.index(next(iter(group))))

    for key, group in groups.items():
        if key in class_keys:
            continue
        first_cell = next(iter(group))
        if parts := _split_labels(first_cell.strip(), groups):
            advice = f" If the cell is one label, set {_EXACT}."
            raise create_multilabel_error(locate_group(group), parts, advice)
        if is_numbered and not is_numeric(key):
            if not may_merge and _is_frequent(group.total(), statistics.median(numeric_sizes)):
                raise InputError(
                    f'{locate_group(group)}: the label "{first_cell}" is in '
                    f"{format_count(group.total(), 'row')}, and the other labels are numbers. Set "
                    f"{_EXACT} if it is a class, or {_MERGE} if it marks a missing label."
                )
            names |= dict.fromkeys(group)
            continue
        name = _select_spelling(group, may_merge, locate_group)
        names |= dict.fromkeys(group, name)
        if len(group) > 1:
            merges.append(f'{format_truncated_list([*group])} are one class, "{name}"')
    if merges:
        omitted = f"; and {len(merges) - 5:,} more" if len(merges) > 5 else ""
        _logger.info(f"The labels {'; '.join(merges[:5])}{omitted}.")
    return list(map(names.get, cells))


def _select_spelling(
    group: Counter[str], may_merge: bool, locate_group: Callable[[Counter[str]], str]
) -> str:
    """Return the most frequent spelling. A frequent second one is an error unless `may_merge`."""
    counts = Counter[str]()
    for cell, count in group.items():
        counts[_trim_label(cell)] += count
    (name, count), *variants = counts.most_common()
    if variants and not may_merge and _is_frequent(variants[0][1], group.total()):
        raise InputError(
            f'The labels "{name}" ({count:,} rows) and "{variants[0][0]}" '
            f"({variants[0][1]:,} rows) are both frequent, and differ only in spelling; see "
            f"{locate_group(group)}. Set {_EXACT} to keep two classes, or {_MERGE} to make them "
            "one."
        )
    # A number keeps its decimals, as in 1.0 beside 1.5.
    return next(iter(group)).strip().removeprefix("__label__") if is_numeric(name) else name


def _is_frequent(count: int, class_size: float) -> bool:
    """The limit is 10 of 100 rows and 100 of 10,000: a fixed fraction would merge large classes."""
    return count >= max(_MIN_FREQUENT_COUNT, math.sqrt(class_size))


def _split_labels(cell: str, keys: Collection[str]) -> list[str]:
    """Return the labels in a cell of several. "Arts, Culture" is one, unless both are classes."""
    if _LIST.fullmatch(cell):
        return [part.strip(" '\"") for part in cell[1:-1].split(",")]
    if cell.count("__label__") > cell.startswith("__label__"):
        return [part.strip(" ,;|") for part in cell.split("__label__") if part]
    for delimiters, quantifier in ((r"[;|\n]|,(?=[^\s\d])", any), (",", all)):
        parts = [part.strip() for part in re.split(delimiters, cell.strip("[]")) if part.strip()]
        if len(parts) > 1 and quantifier(normalize_label(part) in keys for part in parts):
            return parts
    return []


def encode_labels(
    labels: Sequence[Label | None], name: str, is_from_file: bool
) -> tuple[list[Label], NDArray[np.intp]]:
    """Return the classes in the order of `np.unique`, and each row's class index or NO_LABEL."""
    counts = Counter(labels)
    unlabeled_count = counts.pop(None, 0)
    row_count, singleton_count = len(labels) - unlabeled_count, list(counts.values()).count(1)
    classes = sorted((c for c in counts if c is not None), key=lambda c: (isinstance(c, str), c))
    if len(classes) < 2:
        result = f'only one class, "{classes[0]}",' if classes else "no labels"
        raise InputError(f"Found {result} in {name}. A classifier needs at least two classes.")
    if (20 <= row_count < 2 * singleton_count) or (
        is_from_file and singleton_count == row_count > 3
    ):
        raise InputError(
            f"The labels in {name} look like ids, not classes: {format_count(row_count, 'row')} "
            f"have {len(classes):,} different ones ({format_truncated_list(classes)}). "
            f"For a table, set {format_parameter_name('label_column')} to the right column."
        )
    warn_unlabeled_rows(unlabeled_count, name)
    return match_labels(classes, labels, is_exact=True)


def match_labels(
    classes: Iterable[Label], labels: Sequence[Label | None], is_exact: bool = False
) -> tuple[list[Label], NDArray[np.intp]]:
    """Return `classes` followed by the unseen labels, and each row's index among them.

    Unless `is_exact`, a label also matches another spelling if only one class has it.
    """
    names = list(classes)
    indices: dict[Label | None, int] = {label: index for index, label in enumerate(names)}
    indices[None] = NO_LABEL
    for get_key in (str,) if is_exact else (str, lambda x: _trim_label(str(x)), normalize_label):
        if others := [label for label in dict.fromkeys(labels) if label not in indices]:
            keys = list(map(get_key, names))
            unique = {key: keys.index(key) for key, count in Counter(keys).items() if count == 1}
            indices |= {x: unique[get_key(x)] for x in others if get_key(x) in unique}
    for label in dict.fromkeys(labels):
        if label is not None and label not in indices:
            indices[label] = len(names)
            names.append(label)
    return names, np.fromiter(map(indices.__getitem__, labels), np.intp, len(labels))


def warn_unlabeled_rows(row_count: int, name: str) -> None:
    if row_count:
        message = f"Skipped {format_count(row_count, 'row')} with no label in {name}."
        warnings.warn(message, NatmalWarning, stacklevel=4)
