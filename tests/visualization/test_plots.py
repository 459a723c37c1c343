from itertools import groupby
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from natmal import (
    NatmalError,
    Vectors,
    plot_confusion,
    plot_loss,
    plot_pairs,
    plot_similarity,
    plot_words,
)
from natmal.neural.history import History
from natmal.text.tokenizer import Tokenizer

WORDS = [f"{topic}{index}" for index in range(8) for topic in "abc"]
MATRIX = np.tile(np.eye(3, 6), (8, 1)) + np.random.default_rng(0).normal(0, 0.05, (24, 6))
VECTORS = Vectors(WORDS, MATRIX, tokenizer=Tokenizer("words"))


def get_points(figure):
    artists = figure.axes[0].collections
    return [np.asarray(artist.get_offsets()) for artist in artists if hasattr(artist, "get_sizes")]


def get_labels(figure):
    return [text.get_text() for text in figure.axes[0].texts[1:]]


def get_legend_labels(figure):
    return [text.get_text() for text in figure.axes[0].get_legend().get_texts()]


def get_curves(figure):
    return [line.get_xydata().tolist() for line in figure.axes[0].get_lines()]


@pytest.mark.parametrize("method", ["pca", "tsne"])
def test_plot_words_groups_neighbors_with_query(method):
    figure = plot_words(VECTORS, ["B0", "a0", "b0"], topn=3, method=method)
    neighbors = {word for matches in VECTORS.nearest(["a0", "b0"], 3) for word, _ in matches}
    assert sorted(get_labels(figure)) == sorted({"a0", "b0"} | neighbors)
    assert get_legend_labels(figure) == ["b0", "a0"]
    first, second = get_points(figure)
    assert len(first) == len(second) == 4
    assert pdist(first).mean() < np.linalg.norm(first.mean(axis=0) - second.mean(axis=0))


def test_plot_words_assigns_shared_neighbor_to_nearest_query():
    vectors = Vectors(["x", "y", "near y"], [[1, 0], [0, 1], [0.4, 0.6]])
    assert list(map(len, get_points(plot_words(vectors, ["x", "y"], topn=1)))) == [1, 2]


def test_plot_words_applies_restrict_vocab():
    assert sorted(get_labels(plot_words(VECTORS, "a7", restrict_vocab=2))) == ["a0", "a7", "b0"]


def test_plot_words_colors_frequent_words_by_cluster():
    figure = plot_words(VECTORS, commonest=12, clusters=3)
    assert get_labels(figure) == WORDS[:12]
    topics = ["".join(word[0] for word in name.split(", ")) for name in get_legend_labels(figure)]
    assert topics == ["aaa", "bbb", "ccc"]


def test_plot_words_selects_and_colors_by_groups():
    groups = {"first": ["a0", "a1"], "second": ["c5"]}
    assert get_labels(plot_words(VECTORS, groups=groups)) == ["a0", "a1", "c5"]
    figure = plot_words(VECTORS, groups=groups, commonest=6)
    assert get_legend_labels(figure) == ["first"]
    assert list(map(len, get_points(figure))) == [4, 2]
    assert get_labels(plot_words(VECTORS, ["c0", "a0"], groups=["y", "x"])) == ["c0", "a0"]


def test_plot_words_preserves_distances_of_unlabeled_2d_ids():
    latent_vectors = np.random.default_rng(0).normal(size=(400, 2))
    digits = np.arange(400)[::-1] % 11
    figure = plot_words(Vectors(map(str, range(400)), latent_vectors), groups=digits)
    assert get_labels(figure) == []
    assert get_legend_labels(figure) == list(map(str, range(11)))
    np.testing.assert_allclose(
        pdist(get_points(figure)[3]), pdist(latent_vectors[digits == 3]), atol=1e-5
    )


def test_plot_words_distributes_labels_across_plot():
    coordinates = [[0.01 * index, 0] for index in range(8)] + [[5, 1], [9, 0]]
    assert get_labels(plot_words(Vectors("abcdefghij", coordinates), labels=3)) == ["a", "i", "j"]


def test_plot_words_euclidean_tsne_separates_by_norm():
    latent_vectors = np.repeat([[1], [3]], 20, axis=0) + np.random.default_rng(0).normal(
        0, 0.1, (40, 5)
    )
    vectors, groups = Vectors(map(str, range(40)), latent_vectors), np.repeat(["short", "long"], 20)
    figure = plot_words(vectors, groups=groups, method="tsne", metric="euclidean", labels=0)
    short, long = get_points(figure)
    assert pdist(short).max() < cdist(short, long).min()


def test_plot_pairs_draws_unique_arrows_left_to_right():
    figure = plot_pairs(VECTORS, [("A0", "b0"), ("a1", "b1"), ("a1", "b2"), ("a0", "b0")])
    assert get_labels(figure) == ["a0", "b0", "a1", "b1", "b2"]
    assert len(figure.axes[0].patches) == 3
    tails, heads = get_points(figure)
    assert tails[:, 0].max() < heads[:, 0].min()


def test_plot_pairs_dashes_outliers():
    figure = plot_pairs(VECTORS, [("a0", "b0"), ("a1", "b1"), ("a2", "b2"), ("b3", "a3")])
    assert [arrow.get_linestyle() == "-" for arrow in figure.axes[0].patches] == [1, 1, 1, 0]


def test_plot_pairs_uses_pca_for_unrelated_pairs():
    vectors = Vectors(WORDS, np.random.default_rng(0).normal(size=(24, 100)))
    figure = plot_pairs(vectors, zip(WORDS[:12], WORDS[12:], strict=True))
    tails, heads = get_points(figure)
    assert set(np.sign(heads - tails)[:, 0]) == {-1, 1}
    assert "share no direction" in figure.axes[0].texts[0].get_text()


def test_plot_similarity_orders_frequent_words_by_cluster():
    names = plot_similarity(VECTORS, commonest=9).axes[0].get_yticklabels()
    topics = [name.get_text()[0] for name in names]
    assert [len(list(run)) for _, run in groupby(topics)] == [3, 3, 3]


@pytest.mark.parametrize(
    "losses",
    [
        [3, 2],
        np.array([3, 2]),
        SimpleNamespace(losses=[3, 2]),
        History([3, 2]),
        Vectors(["a"], [[1]], settings={"losses": [3, 2]}),
    ],
)
def test_plot_loss_accepts_sequence_or_model(losses):
    assert get_curves(plot_loss(losses)) == [[[1, 3], [2, 2]]]


def test_plot_loss_adds_legend_for_named_curves():
    figure = plot_loss({"gru": History([3, 2], [4, 5]), "other": [1]})
    assert get_legend_labels(figure) == ["gru training", "gru validation", "other"]
    assert get_curves(figure)[1:] == [[[1, 4], [2, 5]], [[1, 1]]]


def create_id_vectors(row_count):
    return Vectors(map(str, range(row_count)), np.ones((row_count, 1)))


@pytest.mark.parametrize(
    ("create_plot", "message"),
    [
        (lambda: plot_words(VECTORS, "a00"), "Did you mean 'a0'"),
        (lambda: plot_words(VECTORS, "a0", commonest=3), "not both"),
        (lambda: plot_words(VECTORS, topn=3), "requires words"),
        (lambda: plot_words(VECTORS, method="umap"), "one of pca, tsne"),
        (lambda: plot_words("model.bin"), "Vectors.load"),
        (lambda: plot_words(create_id_vectors(0)), "no words"),
        (lambda: plot_words(create_id_vectors(61), groups=range(61)), "61 groups"),
        (
            lambda: plot_words(create_id_vectors(20_001), commonest=30_000, method="tsne"),
            "up to 20,000",
        ),
        (lambda: plot_pairs(VECTORS, []), "pairs is empty"),
        (lambda: plot_pairs(VECTORS, ["a0", "b0"]), "pairs of two words"),
        (lambda: plot_pairs(VECTORS, {"a0": "A0"}), "paired with itself"),
        (lambda: plot_pairs(VECTORS, [("a0", "b0")] * 201), "up to 200"),
        (lambda: plot_similarity(create_id_vectors(251), range(251)), "up to 250"),
        (lambda: plot_loss(VECTORS), "no losses"),
        (lambda: plot_loss("123"), "a loss for each epoch"),
        (lambda: plot_confusion([[1]]), "classifier.test"),
    ],
)
def test_plots_reject_invalid_input(create_plot, message):
    with pytest.raises(NatmalError, match=message):
        create_plot()
