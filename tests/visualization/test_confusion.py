import numpy as np

from natmal.classification.metrics import Report
from natmal.visualization.confusion import select_most_confused


def test_select_most_confused_sums_remaining_classes():
    confusion = np.array([[9, 1, 0, 0], [0, 9, 2, 5], [3, 0, 9, 0], [1, 4, 0, 8]])
    counts, row_labels, column_labels = select_most_confused(Report(list("abcd"), confusion), 2)
    assert row_labels == column_labels == ["b", "d", "(others)"]
    assert counts.tolist() == [[9, 5, 2], [4, 8, 1], [1, 0, 21]]


def test_select_most_confused_puts_unseen_label_after_diagonal():
    confusion = np.array([[9, 0], [0, 9], [0, 7]])
    counts, row_labels, column_labels = select_most_confused(
        Report(["a", "b", "new"], confusion), 2
    )
    assert (row_labels, column_labels) == (["b", "new", "(others)"], ["b", "(others)"])
    assert counts.tolist() == [[9, 0], [7, 0], [0, 9]]
