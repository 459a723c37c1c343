"""Labeled scatter plots of words, and of word pairs connected by arrows."""

import warnings
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.patches import FancyArrowPatch
from numpy.typing import NDArray

from natmal.errors import NatmalWarning
from natmal.utils.display_width import get_display_width
from natmal.visualization.rendering.figure import (
    GRAY,
    NotebookFigure,
    add_legend,
    create_figure,
    get_series_style,
)
from natmal.visualization.rendering.fonts import FontResolver
from natmal.visualization.rendering.label_layout import BoolArray, Float64Array
from natmal.visualization.rendering.point_labels import PointLabels
from natmal.visualization.selection import UNGROUPED, WordSelection

_MAX_SIDE_INCHES = 18.0
_GROWTH_FACTOR = 1.3
_AREA_PER_CHARACTER = 0.08  # In square inches. The glyph itself covers about a seventh of it.
_MAX_UNRASTERIZED_POINT_COUNT = 5_000  # More markers make an SVG file too slow to display.
_UNGROUPED_STYLE = {"color": "#b4b4b4"}


def draw_words(
    selection: WordSelection,
    points: Float64Array,
    label_indices: NDArray[np.intp],
    title: str,
    subtitle: str,
) -> NotebookFigure:
    """Draw a point per word, and label those at `label_indices`, which must be ascending."""
    words = [selection.words[index] for index in label_indices.tolist()]
    group_names = selection.group_names
    fonts = FontResolver([title, *words, *group_names])
    labels = list(map(fonts.format_label, words))
    label_area = _AREA_PER_CHARACTER * sum(map(get_display_width, labels))
    width = np.clip(np.sqrt(label_area / 0.75), 8 if len(labels) > 30 else 6.5, _MAX_SIDE_INCHES)
    figure, axes = create_figure((width, 0.75 * width + 0.5), fonts, title, subtitle)
    marker_areas = np.full(len(points), np.clip(12_000 / len(points), 2, 22))
    marker_areas[label_indices] = 22
    marker_areas[: selection.query_count] = 60
    for group_id in np.unique(selection.group_ids):
        is_member = selection.group_ids == group_id
        is_ungrouped = group_names and group_id == UNGROUPED
        markers = axes.scatter(
            points[is_member, 0],
            points[is_member, 1],
            s=marker_areas[is_member],
            linewidths=0,
            rasterized=len(points) > _MAX_UNRASTERIZED_POINT_COUNT,
            **(_UNGROUPED_STYLE if is_ungrouped else get_series_style(max(group_id, 0))),
        )
        if labels:  # Small markers are translucent, so that the labels over them stay readable.
            markers.set_alpha(np.where(marker_areas[is_member] < 10, 0.45, 1).tolist())
    if group_names:
        handles = [
            Line2D([], [], ls="", mew=0, ms=7, **get_series_style(group_id))
            for group_id in range(len(group_names))
        ]
        add_legend(axes, fonts, handles, group_names)
    _style_axes(axes, 0.9 / width)
    texts = [
        axes.text(0, 0, label, **fonts.get_text_style(12 if index < selection.query_count else 9))
        for index, label in enumerate(labels)
    ]
    if texts:
        rightward_directions = np.tile([1.0, 0.0], (len(texts), 1))
        artist = PointLabels(axes, texts, points[label_indices], rightward_directions, points[:0])
        _enlarge_to_fit_labels(figure, artist)
    return figure


def draw_pairs(
    words: Sequence[str],
    points: Float64Array,
    pairs: NDArray[np.intp],
    dashed_mask: BoolArray,
    title: str,
    subtitle: str,
) -> NotebookFigure:
    """Draw an arrow per row of `pairs`, which holds the indices in `words` of its tail and head."""
    fonts = FontResolver([title, *words])
    height = np.clip(2.6 + 0.3 * len(pairs), 3.6, _MAX_SIDE_INCHES)
    figure, axes = create_figure((max(7, 0.6 * height), height), fonts, title, subtitle)
    for (tail, head), is_dashed in zip(points[pairs], dashed_mask, strict=True):
        arrow = FancyArrowPatch(tail, head, arrowstyle="-|>", shrinkA=4, shrinkB=4)
        arrow.set(mutation_scale=11, color=GRAY, linewidth=0.9, in_layout=False)
        arrow.set_linestyle((0, (4, 3)) if is_dashed else "-")
        axes.add_artist(arrow)
    is_tail = np.isin(np.arange(len(words)), pairs[:, 0])
    for group_id, is_member in enumerate([is_tail, ~is_tail]):
        x, y = points[is_member].T
        axes.scatter(x, y, s=30, linewidths=0, zorder=2, **get_series_style(group_id))
    _style_axes(axes, 0.2)
    style = fonts.get_text_style(10)
    texts = [axes.text(0, 0, fonts.format_label(word), **style) for word in words]
    outward_directions = np.outer(np.where(is_tail, -1, 1), [1.0, 0.0])
    artist = PointLabels(axes, texts, points, outward_directions, points[pairs])
    _enlarge_to_fit_labels(figure, artist)
    return figure


def _style_axes(axes: Axes, x_margin: float) -> None:
    axes.set(xticks=[], yticks=[])  # The coordinates of a projection have no meaning.
    axes.spines[:].set(color=GRAY, alpha=0.4)
    axes.margins(x_margin, min(x_margin, 0.09))


def _enlarge_to_fit_labels(figure: NotebookFigure, labels: PointLabels) -> None:
    """Enlarge `figure` until all labels fit, and warn if some do not fit at the maximum size."""
    figure.draw_without_rendering()
    # Crossing leader lines justify only the first enlargement.
    is_too_small = labels.has_crossings or bool(labels.hidden_labels)
    while (
        is_too_small and max(size := _GROWTH_FACTOR * figure.get_size_inches()) <= _MAX_SIDE_INCHES
    ):
        figure.set_size_inches(*size)
        figure.draw_without_rendering()
        is_too_small = bool(labels.hidden_labels)
    if labels.hidden_labels:
        warnings.warn(
            f"{len(labels.hidden_labels):,} of the labels do not fit, such as "
            f"{labels.hidden_labels[0]!r}. Their points are drawn. Plot fewer words to label all.",
            NatmalWarning,
            stacklevel=4,
        )
