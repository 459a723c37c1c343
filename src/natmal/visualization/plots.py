"""Plots of word vectors, training losses and confusion matrices, as Matplotlib figures.

Each function imports its renderer when called, because Matplotlib is an optional dependency.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from natmal.datasets.word_groups import Groups
from natmal.datasets.word_pairs import Pairs, read_pairs
from natmal.errors import InputError, SettingError
from natmal.io.tabular.parameters import TableParameters
from natmal.utils.formatting import format_count
from natmal.vectors.search import normalize_rows
from natmal.vectors.validation import check_vectors
from natmal.vectors.vectors import Vectors
from natmal.visualization import relations, selection
from natmal.visualization.config import (
    MAX_GROUP_COUNT,
    MAX_HEATMAP_ROW_COUNT,
    MAX_PAIR_COUNT,
    MAX_TSNE_POINT_COUNT,
    ConfusionPlotParameters,
    SimilarityPlotParameters,
    WordPlotParameters,
)
from natmal.visualization.confusion import ConfusionReport, select_most_confused
from natmal.visualization.projection import project_to_2d

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DEFAULT_LABEL_COUNT = 300
_MAX_ANNOTATED_WORD_COUNT = 20
_MAX_ANNOTATED_CLASS_COUNT = 40


def plot_words(
    vectors: Vectors,
    words: str | Iterable[str] | None = None,
    *,
    groups: Groups | None = None,
    topn: int | None = None,
    commonest: int | None = None,
    restrict_vocab: int | None = None,
    method: str | None = None,
    metric: str | None = None,
    clusters: int = WordPlotParameters.clusters,
    labels: int | None = None,
    seed: int = WordPlotParameters.seed,
    title: str | None = None,
    **table_parameters: Any,
) -> Figure:
    """Plot a 2D projection of words and their nearest neighbors, or of the most frequent words.

    Parameters
    ----------
    vectors : Vectors
        The word vectors.
    words : str, iterable of str or None, default=None
        The words to plot. None plots the words of `groups`, or the first `commonest` words.
    groups : mapping, sequence, data frame, path or None, default=None
        The groups to color by: ``{word: group}``, ``{group: words}``, (word, group) pairs, one
        group per word, or a table of words and groups.
    topn : int or None, default=None
        Number of neighbors per word. None uses 10, fewer for over 6 words, and 0 with `groups`.
    commonest : int or None, default=None
        Number of leading words to plot without `words`. None uses 200, or all words of `groups`.
    restrict_vocab : int or None, default=None
        Search for neighbors among the first `restrict_vocab` words. None searches all words.
    method : {"pca", "tsne"} or None, default=None
        The projection. None uses t-SNE for 100 to 20,000 points of over 2 dimensions, else PCA.
    metric : {"cosine", "euclidean"} or None, default=None
        The distance that the projection preserves. None uses cosine for over 3 dimensions.
    clusters : int, default=6
        Number of k-means clusters to color by, without `words` or `groups`.
    labels : int or None, default=None
        Maximum number of labeled points. None uses 300, or 0 for over 300 numeric ids.
    seed : int, default=0
        Random seed of t-SNE and k-means.
    title : str or None, default=None
        The title. None generates one, and "" omits the title and the subtitle.
    **table_parameters
        `encoding`, `delimiter`, `header` and `records_path`, which override how a file of groups
        is read.

    Returns
    -------
    matplotlib.figure.Figure
        The scatter plot.

    Raises
    ------
    UnknownWordError
        If a word has no vector.
    SettingError
        If a parameter is invalid, or the plot would have too many points or groups.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> from natmal import Vectors, plot_words
    >>> vectors = Vectors(["cat", "dog", "car"], [[1, 0], [1, 0.2], [0, 1]])
    >>> figure = plot_words(vectors, "cat", topn=1)
    """
    from natmal.visualization.rendering.scatter import draw_words

    config = WordPlotParameters(
        topn=topn,
        commonest=commonest,
        restrict_vocab=restrict_vocab,
        method=method,
        metric=metric,
        clusters=clusters,
        labels=labels,
        seed=seed,
        **table_parameters,
    )
    query_words = _convert_to_key_list(words)
    check_vectors(vectors)
    selected = selection.select_words(vectors, query_words, groups, config)
    point_count = len(selected.words)
    if method is None:
        # PCA concentrates many points in the center, and t-SNE adds nothing to 2D vectors.
        method = "tsne" if 100 <= point_count <= MAX_TSNE_POINT_COUNT and vectors.dim > 2 else "pca"
    points = selected.project_points(method, seed)
    if labels is None:
        omit_labels = point_count > _DEFAULT_LABEL_COUNT and all(map(str.isdecimal, selected.words))
        labels = 0 if omit_labels else _DEFAULT_LABEL_COUNT
    if selected.query_count:
        default_title = "Nearest neighbors"
    elif query_words or groups is not None:
        default_title = format_count(point_count, "vector")
    else:
        order = "first" if vectors.counts is None else "most frequent"
        default_title = f"The {order} {format_count(point_count, 'word')}"
    subtitle = "t-SNE: only local distances are meaningful"
    if method == "pca":
        total_variance = selected.matrix.var(axis=0, dtype=np.float64).sum()
        explained_ratio = points.var(axis=0).sum() / total_variance if total_variance else 1
        subtitle = f"PCA, which explains {explained_ratio:.0%} of the variance"
    if 0 < labels < point_count:
        subtitle += f". {labels:,} of the points are labeled"
    label_indices = selection.select_label_indices(points, labels, selected.query_count)
    title = _resolve_title(title, default_title)
    return draw_words(selected, points, label_indices, title, subtitle)


def plot_pairs(
    vectors: Vectors, pairs: Pairs, *, title: str | None = None, **table_parameters: Any
) -> Figure:
    """Plot an arrow from the first word of each pair to the second.

    The x axis is the mean direction of the arrows, so a shared relation appears as parallel
    arrows. Outlier pairs are dashed. If half of the pairs or more are outliers, PCA is used.

    Parameters
    ----------
    vectors : Vectors
        The word vectors.
    pairs : iterable of (str, str), mapping, data frame or path
        Up to 200 word pairs.
    title : str or None, default=None
        The title. None uses "Word pairs", and "" omits the title and the subtitle.
    **table_parameters
        `encoding`, `delimiter`, `header` and `records_path`, which override how a file of pairs
        is read.

    Returns
    -------
    matplotlib.figure.Figure
        The arrow plot.

    Raises
    ------
    UnknownWordError
        If a word has no vector.
    SettingError
        If there are no pairs or too many, or a word is paired with itself.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> from natmal import Vectors, plot_pairs
    >>> vectors = Vectors(["man", "woman", "king", "queen"], [[1, 0], [1, 1], [3, 0], [3, 1]])
    >>> figure = plot_pairs(vectors, [("man", "woman"), ("king", "queen")])
    """
    from natmal.visualization.rendering.scatter import draw_pairs

    check_vectors(vectors)
    word_pairs = read_pairs(
        pairs, "pairs", vectors.key_to_index, TableParameters(**table_parameters)
    )
    if not word_pairs:
        raise SettingError('pairs is empty. Pass word pairs, such as [("king", "queen")].')
    _check_max_count(len(word_pairs), MAX_PAIR_COUNT, "pairs")
    words = selection.resolve_unique_keys(vectors, (word for pair in word_pairs for word in pair))
    unique_pairs = dict.fromkeys(
        tuple(words.index(selection.resolve_key(vectors, word)) for word in pair)
        for pair in word_pairs
    )
    matrix, pair_indices = normalize_rows(vectors[words]), np.array(list(unique_pairs))
    if self_paired_words := [words[tail] for tail, head in unique_pairs if tail == head]:
        raise SettingError(
            f"{self_paired_words[0]!r} is paired with itself. A pair needs two different words."
        )
    subtitle, is_outlier = "", relations.find_outlier_pairs(matrix, pair_indices)
    if len(pair_indices) > 1:
        cosine = relations.compute_mean_offset_cosine(matrix, pair_indices)
        subtitle = f"Mean cosine of the arrows in {vectors.dim} dimensions: {cosine:z.2f}"
    if is_outlier.mean() < 0.5:
        points = relations.project_onto_relation_plane(matrix, pair_indices)
        subtitle += ". Dashed: outliers" if is_outlier.any() else ""
    else:
        points, is_outlier = project_to_2d(matrix, "pca", 0), np.zeros_like(is_outlier)
        subtitle += ". They share no direction, so this is PCA"
    title = _resolve_title(title, "Word pairs")
    return draw_pairs(words, points.astype(np.float64), pair_indices, is_outlier, title, subtitle)


def plot_similarity(
    vectors: Vectors,
    words: str | Iterable[str] | None = None,
    *,
    commonest: int | None = None,
    title: str | None = None,
) -> Figure:
    """Plot a heatmap of the pairwise cosine similarities of words.

    Parameters
    ----------
    vectors : Vectors
        The word vectors.
    words : str, iterable of str or None, default=None
        Up to 250 words, in display order. None plots the first `commonest` words, ordered by
        hierarchical clustering.
    commonest : int or None, default=None
        Number of leading words to plot without `words`. None uses 20.
    title : str or None, default=None
        The title. None uses "Similarity", and "" omits it.

    Returns
    -------
    matplotlib.figure.Figure
        The heatmap.

    Raises
    ------
    UnknownWordError
        If a word has no vector.
    SettingError
        If there are too many words, or both `words` and `commonest` are passed.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> from natmal import Vectors, plot_similarity
    >>> figure = plot_similarity(Vectors(["cat", "dog"], [[1, 0], [1, 0.2]]))
    """
    from natmal.visualization.rendering.heatmap import COSINE_SCALE, draw_heatmap

    SimilarityPlotParameters(commonest=commonest)
    check_vectors(vectors)
    keys = selection.resolve_unique_keys(vectors, _convert_to_key_list(words))
    selection.check_words_or_commonest(keys, commonest)
    if not keys:
        keys = selection.get_first_words(vectors.words, commonest or _MAX_ANNOTATED_WORD_COUNT)
        keys = selection.sort_by_cluster_order(keys, normalize_rows(vectors[keys]))
    _check_max_count(len(keys), MAX_HEATMAP_ROW_COUNT, "words")
    matrix = normalize_rows(vectors[keys])
    cosines = (matrix @ matrix.T).astype(np.float64)
    cells = np.ndenumerate(cosines) if len(keys) <= _MAX_ANNOTATED_WORD_COUNT else ()
    annotations = {
        cell: f"{cosine:z.2f}".replace("0.", ".").replace("-", "−") for cell, cosine in cells
    }
    title = _resolve_title(title, "Similarity")
    return draw_heatmap(cosines, COSINE_SCALE, annotations, keys, keys, title=title)


def plot_loss(losses: Any, *, title: str | None = None) -> Figure:
    """Plot the loss of each epoch.

    Parameters
    ----------
    losses : sequence of float, trained model, Vectors or mapping
        The losses, or an object that stores them. A mapping from names to any of these gives one
        curve per name. A model with validation losses gives two curves.
    title : str or None, default=None
        The title. None uses "Loss by epoch", and "" omits it.

    Returns
    -------
    matplotlib.figure.Figure
        The line plot.

    Raises
    ------
    InputError
        If `losses` has an unsupported type or no finite value.
    SettingError
        If there are more than 60 curves.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> from natmal import plot_loss
    >>> figure = plot_loss({"training": [2.1, 1.4, 1.1], "validation": [2.2, 1.6, 1.5]})
    """
    from natmal.visualization.rendering.loss_curves import draw_curves

    curves = _extract_curves("", losses)
    _check_max_count(len(curves), MAX_GROUP_COUNT, "curves")
    return draw_curves(curves, _resolve_title(title, "Loss by epoch"))


def plot_confusion(
    report: ConfusionReport,
    *,
    classes: int = ConfusionPlotParameters.classes,
    title: str | None = None,
) -> Figure:
    """Plot a classifier's confusion matrix, with each cell colored by its fraction of the row.

    Parameters
    ----------
    report : Report
        The result of `Classifier.test`.
    classes : int, default=20
        Maximum number of classes. The most confused ones are shown, and the rest are summed.
    title : str or None, default=None
        The title. None uses "Confusion matrix", and "" omits the title and the subtitle.

    Returns
    -------
    matplotlib.figure.Figure
        The heatmap.

    Raises
    ------
    InputError
        If `report` is not a result of `Classifier.test`.
    SettingError
        If `classes` is not from 2 to 250.
    MissingExtraError
        If Matplotlib is not installed.

    Examples
    --------
    >>> from natmal import Classifier, plot_confusion
    >>> classifier = Classifier.load("questions.safetensors")  # doctest: +SKIP
    >>> figure = plot_confusion(classifier.test("test.tsv"))  # doctest: +SKIP
    """
    from natmal.visualization.rendering.heatmap import ROW_FRACTION_SCALE, draw_heatmap

    ConfusionPlotParameters(classes=classes)
    if not hasattr(report, "confusion"):
        raise InputError(
            f"report must be the result of classifier.test(data), not a {type(report).__name__}."
        )
    counts, row_labels, column_labels = select_most_confused(report, classes)
    fractions = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    sample_count = int(report.confusion.sum())
    accuracy = report.confusion.trace() / max(sample_count, 1)
    subtitle = f"Accuracy {accuracy:.1%} on {format_count(sample_count, 'row')}"
    if len(report.labels) > classes:
        subtitle += f". The {classes} most confused of {len(report.labels):,} classes"
        # The last cell is hidden, because it sums correct and incorrect predictions.
        counts[-1, -1], fractions[-1, -1] = 0, np.nan
    cells = np.ndenumerate(counts) if len(counts) <= _MAX_ANNOTATED_CLASS_COUNT else ()
    return draw_heatmap(
        fractions,
        ROW_FRACTION_SCALE,
        {cell: f"{count:,}" for cell, count in cells if count},
        row_labels,
        column_labels,
        title=_resolve_title(title, "Confusion matrix"),
        subtitle=subtitle,
        x_label="Predicted label",
        y_label="True label",
    )


def _extract_curves(name: str, source: Any) -> dict[str, NDArray[np.float64]]:
    """Return the loss curves of `source`, with `name` as the prefix of their names."""
    if isinstance(source, Vectors):
        source = source.settings.get("losses", [])
    if getattr(source, "validation_losses", None):
        source = {"training": source.losses, "validation": source.validation_losses}
    source = getattr(source, "losses", getattr(source, "losses_", source))
    if isinstance(source, Mapping) and source:
        curves = {}
        for key, value in source.items():
            curves.update(_extract_curves(f"{name} {key}".strip(), value))
        return curves
    try:
        curve = np.array(list(source), np.float64)
    except TypeError, ValueError:
        curve = np.empty((0, 0))
    if curve.ndim != 1 or isinstance(source, str):
        raise InputError(
            "losses must be a trained model, a sequence with a loss for each epoch, or a mapping "
            f"of those, but this {type(source).__name__} is none of them."
        )
    if not np.isfinite(curve).any():
        raise InputError(
            f"There are no losses to plot{f' for {name}' if name else ''}. "
            "Only a model that natmal trained in epochs stores losses."
        )
    return {name: curve}


def _convert_to_key_list(words: Any) -> list[Any]:
    """Wrap a single word or id in a list. A list of numeric ids is kept as separate items."""
    if isinstance(words, str) or not isinstance(words, Iterable):
        return [] if words is None else [words]
    return list(words)


def _check_max_count(count: int, max_count: int, plural_noun: str) -> None:
    if count > max_count:
        raise SettingError(f"Got {count:,} {plural_noun}, but a plot supports up to {max_count}.")


def _resolve_title(title: str | None, default_title: str) -> str:
    return default_title if title is None else str(title)
