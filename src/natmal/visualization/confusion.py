"""Reduction of a confusion matrix to a size that fits in a figure."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray


class ConfusionReport(Protocol):
    """The result of `Classifier.test`. Labels without a column were not seen in training."""

    @property
    def labels(self) -> Sequence[Any]: ...

    @property
    def confusion(self) -> NDArray[np.int64]: ...


def select_most_confused(
    report: ConfusionReport, max_class_count: int
) -> tuple[NDArray[np.int64], list[str], list[str]]:
    """Return the counts to plot, their row labels and their column labels.

    If there are more than `max_class_count` classes, those of the largest off-diagonal counts are
    kept, each next to the class that it is confused with. The rest are summed in a final row and
    column.
    """
    labels, counts = list(map(str, report.labels)), report.confusion
    column_count = counts.shape[1]
    if len(labels) <= max_class_count:
        return counts, labels, labels[:column_count]
    cells = np.argwhere(counts)
    order = np.lexsort((-counts[tuple(cells.T)], cells[:, 0] == cells[:, 1]))
    ranked_classes = dict.fromkeys([*cells[order].ravel().tolist(), *range(len(labels))])
    rows = list(ranked_classes)[:max_class_count]
    rows.sort(key=lambda row: row >= column_count)  # Keeps correct predictions on the diagonal.
    columns = [row for row in rows if row < column_count]
    reduced_counts = np.zeros((max_class_count + 1, len(columns) + 1), np.int64)
    reduced_indices = np.full(len(labels), -1)
    reduced_indices[rows] = range(max_class_count)
    np.add.at(reduced_counts, tuple(reduced_indices[cells.T]), counts[tuple(cells.T)])
    row_labels = [*(labels[row] for row in rows), "(others)"]
    column_labels = [*(labels[column] for column in columns), "(others)"]
    return reduced_counts, row_labels, column_labels
