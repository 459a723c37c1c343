"""Line plots of the loss by epoch."""

from collections.abc import Mapping

import numpy as np
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from natmal.visualization.rendering.figure import (
    GRAY,
    NotebookFigure,
    add_legend,
    create_figure,
    get_series_style,
)
from natmal.visualization.rendering.fonts import FontResolver

_LINE_STYLES = ("-", "--", "-.", ":")
_MAX_MARKER_COUNT = 30  # Per curve.


def draw_curves(curves: Mapping[str, NDArray[np.float64]], title: str) -> NotebookFigure:
    """Draw one line per curve. A single curve with an empty name has no legend."""
    fonts = FontResolver([title, *curves])
    figure, axes = create_figure((6, 4.4 if len(curves) > 15 else 3.8), fonts, title, "")
    for index, losses in enumerate(curves.values()):
        axes.plot(
            np.arange(1, len(losses) + 1),
            losses,
            linestyle=_LINE_STYLES[index % len(_LINE_STYLES)],
            linewidth=1.6,
            markersize=4.5,
            markevery=-(-len(losses) // _MAX_MARKER_COUNT),
            **get_series_style(index),
        )
    if any(curves):
        add_legend(axes, fonts, axes.get_lines(), list(curves))
    axes.set_xlabel("Epoch", **fonts.get_text_style(10))
    axes.set_ylabel("Loss", **fonts.get_text_style(10))
    axes.xaxis.set_major_locator(MaxNLocator("auto", steps=[1, 2, 5], integer=True, min_n_ticks=1))
    axes.ticklabel_format(useOffset=False)
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(axis="y", color=GRAY, alpha=0.2, linewidth=0.6)
    return figure
