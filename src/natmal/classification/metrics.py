"""Classification metrics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from natmal.datasets.labels import Label


@dataclass(frozen=True, eq=False)
class Report:
    """The confusion matrix of a classifier on labeled texts, and the metrics derived from it.

    Parameters
    ----------
    labels : sequence of labels
        The model's classes, followed by any labels that were not seen in training. Numeric labels
        are ordered by value, so the order can differ from that of `Classifier.classes_`.
    confusion : ndarray of shape (label_count, class_count)
        `confusion[t, p]` is the number of rows with the label `labels[t]` and the prediction
        `labels[p]`. An unseen label has no column, so all its rows count as errors.
    unlabelled_rows : int, default=0
        Number of rows that were skipped because they have no label.

    Attributes
    ----------
    accuracy : float
        Fraction of rows that were classified correctly.
    macro_f1 : float
        Unweighted mean of the F1 scores in `classes`.
    classes : list of dict
        `label`, `precision`, `recall`, `f1` and `rows` of each true or predicted label.
    rows : int
        Number of evaluated rows.

    Examples
    --------
    >>> from natmal import Classifier
    >>> classifier = Classifier(model="nb").fit(["warm", "dull"], ["pos", "neg"])
    >>> classifier.test(["warm", "dull"], ["pos", "pos"]).confusion.tolist()
    [[0, 0], [1, 1]]
    """

    labels: Sequence[Label]
    confusion: NDArray[np.int64]
    unlabelled_rows: int = 0

    @classmethod
    def from_predictions(
        cls,
        labels: Sequence[Label],
        class_count: int,
        true_indices: NDArray[np.intp],
        predicted_indices: NDArray[np.intp],
        unlabelled_rows: int = 0,
    ) -> Self:
        """Count true and predicted labels.

        Parameters
        ----------
        labels : sequence of labels
            The model's classes, followed by any unseen labels.
        class_count : int
            Number of classes of the model.
        true_indices, predicted_indices : ndarray of shape (row_count,)
            Indices into `labels`.
        unlabelled_rows : int, default=0
            Number of rows that were skipped because they have no label.

        Returns
        -------
        Report
            The report, with the classes in order of value if they are all numeric.
        """
        cells = true_indices * class_count + predicted_indices
        confusion = np.bincount(cells, minlength=len(labels) * class_count).reshape(-1, class_count)
        column_order = _argsort_numeric_labels(labels[:class_count])
        row_order = [*column_order, *range(class_count, len(labels))]
        ordered_labels = [labels[index] for index in row_order]
        return cls(ordered_labels, confusion[np.ix_(row_order, column_order)], unlabelled_rows)

    @property
    def class_count(self) -> int:
        """Number of classes of the model."""
        return int(self.confusion.shape[1])

    @property
    def rows(self) -> int:
        """Number of evaluated rows."""
        return int(self.confusion.sum())

    @property
    def accuracy(self) -> float:
        """Fraction of rows that were classified correctly."""
        return float(self.confusion.trace() / self.rows)

    @property
    def macro_f1(self) -> float:
        """Unweighted mean of the F1 scores in `classes`."""
        return float(np.mean([metrics["f1"] for metrics in self.classes]))

    @property
    def classes(self) -> list[dict[str, Any]]:
        """Metrics of each true or predicted label. A ratio of 0 to 0 is reported as 0."""
        padding = (0, len(self.labels) - self.class_count)
        correct_counts = np.pad(self.confusion.diagonal(), padding).tolist()
        predicted_counts = np.pad(self.confusion.sum(axis=0), padding).tolist()
        true_counts = self.confusion.sum(axis=1).tolist()
        return [
            {
                "label": label,
                "precision": correct_count / max(predicted_count, 1),
                "recall": correct_count / max(true_count, 1),
                "f1": 2 * correct_count / (predicted_count + true_count),
                "rows": true_count,
            }
            for label, correct_count, predicted_count, true_count in zip(
                self.labels, correct_counts, predicted_counts, true_counts, strict=True
            )
            if predicted_count + true_count
        ]

    def to_dict(self) -> dict[str, Any]:
        """Convert the report to JSON-compatible values.

        Returns
        -------
        dict
            The object that `natmal classify test --json` prints.
        """
        return {
            "accuracy": self.accuracy,
            "macro_f1": self.macro_f1,
            "rows": self.rows,
            "unlabelled_rows": self.unlabelled_rows,
            "unseen_label_rows": int(self.confusion[self.class_count :].sum()),
            "classes": self.classes,
            "labels": list(self.labels),
            "confusion": self.confusion.tolist(),
        }

    def __repr__(self) -> str:
        scores = f"accuracy={self.accuracy:.4f}, macro_f1={self.macro_f1:.4f}"
        return f"Report({scores}, rows={self.rows})"


def _argsort_numeric_labels(labels: Sequence[Label]) -> list[int]:
    """Return the indices in order of value ("2" before "10") if all labels are numeric."""
    indices = list(range(len(labels)))
    try:
        values = list(map(float, labels))
    except OverflowError, ValueError:
        return indices
    return indices if any(map(math.isnan, values)) else sorted(indices, key=values.__getitem__)
