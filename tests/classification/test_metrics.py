import numpy as np
import pytest

from natmal.classification.metrics import Report


def test_report_orders_numeric_labels_by_value():
    labels = ["-1", "10", "2", "unseen"]
    report = Report.from_predictions(labels, 3, np.array([1, 1, 2, 3]), np.array([1, 2, 2, 1]))
    assert report.labels == ["-1", "2", "10", "unseen"]
    assert report.confusion.tolist() == [[0, 0, 0], [0, 1, 0], [0, 1, 1], [0, 0, 1]]
    assert [(row["label"], row["recall"]) for row in report.classes] == [
        ("2", 1),
        ("10", 0.5),
        ("unseen", 0),
    ]


@pytest.mark.parametrize("labels", [["10", "2", "a"], ["10", "2", "nan"], [10**400, 1, 0]])
def test_report_keeps_order_of_labels_without_float_values(labels):
    assert Report.from_predictions(labels, 3, np.arange(3), np.arange(3)).labels == labels
