"""Heatmaps with a label for each row and column. Lengths are in points unless named otherwise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib import colormaps
from matplotlib.axis import Axis
from matplotlib.backend_bases import RendererBase
from matplotlib.colors import PowerNorm
from matplotlib.text import Text
from matplotlib.ticker import Formatter, Locator, StrMethodFormatter
from numpy.typing import NDArray

from natmal.visualization.rendering.figure import POINTS_PER_INCH, NotebookFigure, create_figure
from natmal.visualization.rendering.fonts import FontResolver

_DIGIT_WIDTH_RATIO = 0.62  # Relative to the font size.
_MAX_UNROTATED_GRID_SIZE = 440  # The grid grows up to this size to keep column labels horizontal.


@dataclass(frozen=True)
class ColorScale:
    """The mapping from values between `min_value` and 1 to colors, and its colorbar format."""

    label: str
    colormap: str
    min_value: float
    gamma: float
    tick_format: str


COSINE_SCALE = ColorScale("Cosine", "RdBu", -1, 1, "{x:g}")
# A gamma below 1 keeps rare errors visible.
ROW_FRACTION_SCALE = ColorScale("Fraction of the row", "Blues", 0, 0.6, "{x:.0%}")


def draw_heatmap(
    values: NDArray[np.float64],
    scale: ColorScale,
    annotations: dict[tuple[int, int], str],
    row_labels: Sequence[str],
    column_labels: Sequence[str],
    *,
    title: str,
    subtitle: str = "",
    x_label: str = "",
    y_label: str = "",
) -> NotebookFigure:
    """Draw `values` as a heatmap. `annotations` maps a (row, column) to the text of that cell."""
    fonts = FontResolver([title, *row_labels, *column_labels])
    row_labels = list(map(fonts.format_label, row_labels))
    column_labels = list(map(fonts.format_label, column_labels))
    row_count, column_count = values.shape
    font_size = 9 if max(values.shape) <= 40 else 7
    max_annotation_length = max(map(len, annotations.values()), default=0)
    annotation_width = _DIGIT_WIDTH_RATIO * (font_size - 1) * max_annotation_length
    min_cell_size = max(1.5 * font_size, 7 + annotation_width, 290 / max(values.shape))
    row_label_width = fonts.measure_max_width(row_labels, font_size)
    column_label_width = fonts.measure_max_width(column_labels, font_size)
    unrotated_cell_size = max(min_cell_size, 1.05 * column_label_width + font_size)
    is_rotated = (
        unrotated_cell_size > min_cell_size
        and unrotated_cell_size * max(values.shape) > _MAX_UNROTATED_GRID_SIZE
    )
    cell_size = min_cell_size if is_rotated else unrotated_cell_size
    column_label_height = column_label_width if is_rotated else font_size
    width_inches = max(6.2, (cell_size * column_count + row_label_width + 110) / POINTS_PER_INCH)
    height_inches = (cell_size * row_count + column_label_height + 95) / POINTS_PER_INCH

    figure, axes = create_figure((width_inches, height_inches), fonts, title, subtitle)
    mesh = axes.pcolormesh(
        np.arange(column_count + 1) - 0.5,
        np.arange(row_count + 1) - 0.5,
        values,
        cmap=colormaps[scale.colormap],
        norm=PowerNorm(scale.gamma, scale.min_value, 1),
        edgecolors="white",
        linewidth=0.4,
        rasterized=values.size > 2_500,
    )
    axes.invert_yaxis()
    axes.spines[:].set_visible(False)
    axes.tick_params(length=0, pad=4)
    tick_style = fonts.get_text_style(font_size)
    axes.set_yticks(range(row_count), row_labels, **tick_style)
    axes.set_xticks(range(column_count), column_labels, rotation=90 * is_rotated, **tick_style)
    line_height = 1.3 * font_size
    column_spacing = line_height if is_rotated else 1.05 * column_label_width + 1
    for axis, tick_labels, axis_label, min_spacing in [
        (axes.yaxis, row_labels, y_label, line_height),
        (axes.xaxis, column_labels, x_label, column_spacing),
    ]:
        axis.set_major_locator(_MinSpacingLocator(axis, len(tick_labels), min_spacing))
        axis.set_major_formatter(_IndexFormatter(tick_labels))
        axis.set_label_text(axis_label, **fonts.get_text_style(10))

    luminance = mesh.to_rgba(values)[..., :3] @ [0.3, 0.59, 0.11]
    cell_style = fonts.get_text_style(min(10, max(font_size - 1, cell_size / 5)))
    for (row, column), text in annotations.items():
        color = "white" if luminance[row, column] < 0.55 else "#222222"
        axes.add_artist(
            _CellText(column, row, text, color=color, ha="center", va="center", **cell_style)
        )
    colorbar = figure.colorbar(
        mesh,
        ticks=np.linspace(scale.min_value, 1, 5),
        format=StrMethodFormatter(scale.tick_format),
        shrink=min(1, 4 / height_inches),
        aspect=25,
        pad=0.1 / width_inches,
        anchor=(0, 1),
    )
    colorbar.set_label(scale.label, **fonts.get_text_style(9))
    colorbar.ax.tick_params(labelsize=8, length=0)
    colorbar.ax.spines[:].set_visible(False)
    return figure


class _CellText(Text):
    """An annotation that is hidden when the figure is so small that it would overflow its cell."""

    def draw(self, renderer: RendererBase) -> None:
        corner, opposite_corner = self.get_transform().transform([(0, 0), (1, 1)])
        self.set_visible(True)
        self.set_visible(all(self.get_window_extent(renderer).size < abs(opposite_corner - corner)))
        super().draw(renderer)

    def get_in_layout(self) -> bool:
        return False


class _MinSpacingLocator(Locator):
    """Places a tick on every nth cell, with the smallest n that keeps them `min_spacing` apart."""

    def __init__(self, axis: Axis, cell_count: int, min_spacing: float) -> None:
        self._parent_axis, self._cell_count, self._min_spacing = axis, cell_count, min_spacing

    def __call__(self) -> Sequence[float]:
        axes = self._parent_axis.axes
        dimension = int(self._parent_axis is axes.yaxis)
        cell_pixels = axes.bbox.size[dimension] / abs(axes.viewLim.size[dimension])
        cell_size = cell_pixels * POINTS_PER_INCH / axes.figure.dpi
        return range(0, self._cell_count, math.ceil(self._min_spacing / cell_size))


class _IndexFormatter(Formatter):
    """Formats a tick value as the label with that index."""

    def __init__(self, labels: Sequence[str]) -> None:
        self._labels = labels

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self._labels[round(x)] if 0 <= round(x) < len(self._labels) else ""
