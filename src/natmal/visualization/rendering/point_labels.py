"""A Matplotlib artist that lays out labels again after a change of size, zoom or resolution."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.collections import LineCollection
from matplotlib.text import Text

from natmal.visualization.rendering.figure import GRAY, POINTS_PER_INCH
from natmal.visualization.rendering.label_layout import (
    Float64Array,
    find_crossed_labels,
    place_labels,
)


class PointLabels(LineCollection):
    """The leader lines of `texts`. It is drawn before them, and positions or hides each one.

    `points` and `preferred_directions` have a row per text, and `obstacle_segments` has the two
    endpoints of each segment to avoid. The x axis label reports the number of hidden labels.

    Attributes
    ----------
    hidden_labels : list of str
        The labels of visible points that had no free position in the latest layout.
    has_crossings : bool
        Whether a leader line passes through a label in the latest layout.
    """

    def __init__(
        self,
        axes: Axes,
        texts: Sequence[Text],
        points: Float64Array,
        preferred_directions: Float64Array,
        obstacle_segments: Float64Array,
    ) -> None:
        super().__init__([], colors=GRAY, linewidths=0.4, zorder=0.1, in_layout=False)
        self._parent_axes, self._texts, self._points = axes, texts, points
        self._preferred_directions = preferred_directions
        self._obstacle_segments = obstacle_segments
        self._layout_key = b""
        self.hidden_labels: list[str] = []
        self.has_crossings = False
        for text in texts:
            text.set(ha="center", va="center", in_layout=False)
        axes.set_xlabel(" ", loc="right", color=GRAY, size=8, usetex=False)
        axes.add_collection(self, autolim=False)

    def draw(self, renderer: RendererBase) -> None:
        axes = self._parent_axes
        pixels_per_point = axes.figure.dpi / POINTS_PER_INCH
        # Text widths vary slightly with the renderer and the resolution, so both are in the key.
        key = np.round([*axes.bbox.size, *axes.viewLim.extents, pixels_per_point], 6).tobytes()
        font_hashes = [hash(text.get_fontproperties()) for text in self._texts]
        key += repr([type(renderer), font_hashes]).encode()
        if key != self._layout_key:
            self._update_layout(renderer, pixels_per_point)
            self._layout_key = key
        super().draw(renderer)

    def _update_layout(self, renderer: RendererBase, pixels_per_point: float) -> None:
        axes, texts = self._parent_axes, self._texts

        def convert_to_points(coordinates: Float64Array) -> Float64Array:
            pixels = axes.transData.transform(coordinates) - axes.bbox.p0
            return np.asarray(pixels / pixels_per_point)

        def convert_to_data(coordinates: Float64Array) -> Float64Array:
            pixels = coordinates * pixels_per_point + axes.bbox.p0
            return axes.transData.inverted().transform(pixels)

        for text in texts:
            text.set_visible(True)
        pixel_sizes = np.array([text.get_window_extent(renderer).size for text in texts])
        sizes = pixel_sizes / pixels_per_point
        points = convert_to_points(self._points)
        viewport_size = np.divide(axes.bbox.size, pixels_per_point)
        obstacles = convert_to_points(self._obstacle_segments.reshape(-1, 2)).reshape(-1, 4)
        centers, leaders = place_labels(
            points, sizes, self._preferred_directions, viewport_size, obstacles
        )
        is_placed = ~np.isnan(centers[:, 0])
        leaders = leaders[~np.isnan(leaders[:, 0])]
        positions = np.where(is_placed[:, None], convert_to_data(centers), self._points)
        for text, position, is_visible in zip(texts, positions, is_placed, strict=True):
            text.set_position(position)
            text.set_visible(bool(is_visible))
        self.set_segments(list(convert_to_data(leaders.reshape(-1, 2)).reshape(-1, 2, 2)))
        self.has_crossings = bool(find_crossed_labels(centers, sizes, leaders).any())
        is_in_view = ((points >= 0) & (points <= viewport_size)).all(axis=1)
        hidden_indices = np.flatnonzero(is_in_view & ~is_placed).tolist()
        self.hidden_labels = [texts[index].get_text() for index in hidden_indices]
        message = f"{len(hidden_indices):,} of {is_in_view.sum():,} labels do not fit"
        axes.xaxis.label.set_text(message if hidden_indices else " ")
