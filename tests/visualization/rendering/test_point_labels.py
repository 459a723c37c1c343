import pickle

import numpy as np
import pytest

from natmal import NatmalWarning, Vectors, plot_pairs, plot_words

WORDS = [f"{'wide' * (index % 5)}word{index}" for index in range(45)]


@pytest.mark.parametrize(
    "options",
    [{}, {"dpi": 60}, {"format": "svg"}, {"format": "pdf"}, {"bbox_inches": "tight", "dpi": 110}],
    ids=str,
)
def test_labels_do_not_overlap_with_any_savefig_options(
    create_vectors, render_texts, find_overlaps, options
):
    texts = render_texts(plot_words(create_vectors(WORDS)), **options)
    assert set(WORDS) <= {text for text, _ in texts}
    assert find_overlaps(texts) == []


def test_labels_are_near_their_points_and_cover_no_marker(create_vectors, render_texts):
    figure = plot_words(create_vectors(WORDS), clusters=0)
    boxes = dict(render_texts(figure))
    axes = figure.axes[0]
    points = axes.transData.transform(axes.collections[0].get_offsets())
    for word, point in zip(WORDS, points, strict=True):
        assert boxes[word].count_contains(points) == 0
        assert boxes[word].padded(figure.dpi / 2).contains(*point)
        assert all(axes.bbox.contains(*corner) for corner in boxes[word].corners())


def test_small_figure_hides_labels_and_reports_count(create_vectors, render_texts, find_overlaps):
    figure = plot_words(create_vectors(WORDS), clusters=0, title="")
    figure.set_size_inches(2.5, 2)
    texts = render_texts(figure)
    labels = [text for text, _ in texts]
    assert f"{len(set(WORDS) - set(labels))} of 45 labels do not fit" in labels
    assert WORDS[0] in labels
    assert find_overlaps(texts) == []
    figure.set_size_inches(8, 6)
    assert sorted(text for text, _ in render_texts(figure)) == sorted(WORDS)


def test_zoom_labels_only_visible_points(render_texts):
    figure = plot_words(Vectors(["a", "b", "far"], [[0, 0], [1, 1], [50, 0]]), title="")
    x = figure.axes[0].collections[0].get_offsets()[0, 0]
    figure.axes[0].set_xlim(x - 3, x + 3)
    assert sorted(text for text, _ in render_texts(figure)) == ["a", "b"]


def test_coincident_points_warn_and_keep_first_labels(render_texts, find_overlaps):
    words = [f"{index}-a-long-name-for-an-item" for index in range(50)]
    with pytest.warns(NatmalWarning, match="do not fit") as recorded_warnings:
        figure = plot_words(Vectors(words, np.ones((50, 4))), clusters=0)
    texts = render_texts(figure)
    visible_words = {text for text, _ in texts} & set(words)
    assert str(recorded_warnings[0].message).startswith(f"{50 - len(visible_words)} of the labels")
    assert set(words[:10]) <= visible_words
    assert find_overlaps(texts) == []


def test_long_labels_are_elided_and_stay_inside_figure(create_vectors, render_texts, find_overlaps):
    words = [f"https://{'W' * 300}/{index}" for index in range(12)]
    groups = {word: word for word in words}
    figure = plot_words(create_vectors(words), groups=groups, title="A long title, " * 12)
    texts = render_texts(figure)
    assert [text for text, _ in texts].count(f"https://{'W' * 13}…{'W' * 7}/11") == 2
    assert find_overlaps(texts) == []
    assert all(figure.bbox.count_contains(box.corners()) == 4 for _, box in texts)


def test_pair_labels_do_not_overlap(create_vectors, render_texts, find_overlaps):
    texts = render_texts(
        plot_pairs(create_vectors(WORDS), zip(WORDS[:22], WORDS[22:], strict=False))
    )
    assert set(WORDS[:44]) <= {text for text, _ in texts}
    assert find_overlaps(texts) == []


def test_figure_is_picklable(create_vectors, render_texts):
    restored_figure = pickle.loads(pickle.dumps(plot_words(create_vectors(WORDS[:3]), title="")))
    assert sorted(text for text, _ in render_texts(restored_figure)) == sorted(WORDS[:3])
