"""The figure that every plot returns, with its title, legend and colors."""

import textwrap
from collections.abc import Sequence
from io import BytesIO
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties

from natmal.utils.display_width import get_display_width
from natmal.visualization.rendering.fonts import FontResolver

POINTS_PER_INCH = 72
GRAY = "#767676"  # Readable on both white and black.
# Six colors by Okabe and Ito, then four by Paul Tol. Both palettes are colorblind-safe.
COLORS = (
    *("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9"),
    *("#332288", "#ddcc77", "#882255", "#117733"),
)
_MARKERS = "os^DvPXp<"  # 9 markers and 10 colors give 90 distinct combinations.
_MAX_TITLE_COLUMN_COUNT = 48
_MAX_LEGEND_ROW_COUNT = 20
_MAX_SIDE_PIXELS = 3_600


class NotebookFigure(Figure):
    """A figure that Jupyter displays although it is not registered with pyplot."""

    def _repr_png_(self) -> tuple[bytes, dict[str, int]]:
        self.savefig(png := BytesIO(), format="png")
        return png.getvalue(), {"width": round(96 * self.get_figwidth())}


def create_figure(
    size_inches: tuple[float, float], fonts: FontResolver, title: str, subtitle: str
) -> tuple[NotebookFigure, Axes]:
    """Create a figure with one axes. An empty `title` omits the subtitle too, for use in papers."""
    figure = NotebookFigure(size_inches, dpi=min(150, _MAX_SIDE_PIXELS // max(size_inches)))
    figure.set_layout_engine("constrained", w_pad=0.12, h_pad=0.12)
    axes = figure.add_subplot()
    axes.grid(False)
    axes.minorticks_off()
    axes.tick_params(labelsize=9, color=GRAY)
    axes.spines[:].set(color=GRAY, linewidth=0.6)
    if title:
        title = fonts.escape_text(title)
        line_length = _MAX_TITLE_COLUMN_COUNT * len(title) // max(1, get_display_width(title))
        axes.set_title(
            textwrap.fill(title, line_length),
            loc="left",
            pad=24 if subtitle else 10,
            **fonts.get_text_style(13),
        )
        axes.annotate(
            subtitle,
            (0, 1),
            (0, 9),
            xycoords="axes fraction",
            textcoords="offset points",
            color=GRAY,
            **fonts.get_text_style(9),
        )
    return figure, axes


def get_series_style(index: int) -> dict[str, Any]:
    """Return the color and marker of a series. Consecutive series differ in both."""
    return {"color": COLORS[index % len(COLORS)], "marker": _MARKERS[index % len(_MARKERS)]}


def add_legend(
    axes: Axes, fonts: FontResolver, handles: Sequence[Artist], names: Sequence[str]
) -> None:
    """Add a legend to the right of `axes`, and widen the figure to fit it."""
    style = fonts.get_text_style(9)
    column_count = -(-len(names) // _MAX_LEGEND_ROW_COUNT)
    legend = axes.legend(
        handles,
        ["?"] * len(names),  # Placeholders: Matplotlib before 3.10 drops names that start with _.
        loc="upper left",
        bbox_to_anchor=(1, 1),
        ncols=column_count,
        frameon=False,
        handletextpad=0.4,
        prop=FontProperties(family=style["family"], size=style["size"]),
    )
    labels = list(map(fonts.format_label, names))
    for text, label in zip(legend.get_texts(), labels, strict=True):
        text.set(text=label, **style)
    figure = axes.get_figure()
    assert isinstance(figure, NotebookFigure)
    legend_width = column_count * (40 + fonts.measure_max_width(labels, 9)) / POINTS_PER_INCH
    figure.set_figwidth(figure.get_figwidth() + legend_width)
