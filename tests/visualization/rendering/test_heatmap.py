import numpy as np
import pytest

from natmal import plot_confusion, plot_similarity
from natmal.classification.metrics import Report


def create_report(class_count):
    confusion = 50 * np.eye(class_count, dtype=int)
    confusion[class_count - 1, 7] = 31
    return Report([f"class {index}" for index in range(class_count)], confusion)


def test_plot_similarity_shows_cosines(create_vectors):
    vectors = create_vectors(["a", "b", "c"])
    axes = plot_similarity(vectors, ["c", "a"]).axes[0]
    cosine = vectors.similarity("a", "c")
    np.testing.assert_allclose(axes.collections[0].get_array(), [[1, cosine], [cosine, 1]], 1e-5)
    annotation = next(text.get_text() for text in axes.texts if text.get_position() == (1, 0))
    assert float(annotation.replace("−", "-")) == pytest.approx(cosine, abs=0.005)
    assert [label.get_text() for label in axes.get_yticklabels()] == ["c", "a"]


def test_plot_confusion_has_no_column_for_unseen_label():
    axes = plot_confusion(Report(["x", "y", "new"], np.array([[3, 1], [0, 0], [0, 1200]]))).axes[0]
    counts = {text.get_position(): text.get_text() for text in axes.texts[1:]}
    assert counts == {(0, 0): "3", (1, 0): "1", (1, 2): "1,200"}
    np.testing.assert_allclose(axes.collections[0].get_array(), [[0.75, 0.25], [0, 0], [0, 1]])
    assert [label.get_text() for label in axes.get_xticklabels()] == ["x", "y"]
    assert axes.get_ylabel() == "True label"


def test_plot_confusion_shows_most_confused_of_200_classes(render_texts, find_overlaps):
    figure = plot_confusion(create_report(200))
    texts = render_texts(figure)
    assert max(figure.get_size_inches()) < 8
    assert [label.get_text() for label in figure.axes[0].get_yticklabels()[:2]] == [
        "class 199",
        "class 7",
    ]
    assert "31" in dict(texts)
    assert any("The 20 most confused of 200 classes" in text for text, _ in texts)
    assert find_overlaps(texts) == []


def test_plot_confusion_labels_200_classes_without_overlap(render_texts, find_overlaps):
    report = create_report(200)
    texts = render_texts(plot_confusion(report, classes=200), dpi=72)
    assert sorted(text for text, _ in texts if text in report.labels) == sorted(report.labels * 2)
    assert find_overlaps(texts) == []


@pytest.mark.parametrize(
    "words", [["WWWWWW", "MMMMMM", "WMWMWM", *list("abcde")], list("abcdefghijklmn")]
)
def test_heatmap_hides_texts_that_do_not_fit(create_vectors, render_texts, find_overlaps, words):
    figure = plot_similarity(create_vectors(words), title="")
    initial_texts = render_texts(figure)
    assert len(initial_texts) >= len(words) * (len(words) + 2)
    figure.set_size_inches(2.8, 2)
    resized_texts = render_texts(figure)
    assert len(resized_texts) < len(initial_texts)
    assert find_overlaps(initial_texts) == find_overlaps(resized_texts) == []
