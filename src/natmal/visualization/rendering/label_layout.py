"""Greedy label placement that avoids other labels and markers. Lengths are in points.

A box is a row of left, bottom, right and top. A segment is a row of its two endpoints. A row of
NaN is an absent box or segment, and intersects nothing. A leader line connects a point to a distant
label.
"""

import numpy as np
from numpy.typing import NDArray

type Float64Array = NDArray[np.float64]
type BoolArray = NDArray[np.bool_]

_LABEL_PADDING = np.array([2.0, 0.8])  # Horizontal and vertical.
_MARKER_RADIUS = 2.8
_ADJACENT_DISTANCE = 4.4  # A label at this distance from its point needs no leader line.
_LONG_LEADER_LENGTH = 20  # A longer leader line justifies moving other labels.
_REFINEMENT_PASS_COUNT = 2
_REPOSITIONED_NEIGHBOR_COUNT = 5

# The candidate positions of a label lie on concentric rings around its point.
_RING_RADII = np.array([_ADJACENT_DISTANCE, 11, 18, 26, 36, 48, 62, 78, 96])
_ANGLES = np.linspace(0, 2 * np.pi, 24, endpoint=False)
_DIRECTIONS = np.tile(np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)]), (len(_RING_RADII), 1))
_DISTANCES = np.repeat(_RING_RADII, len(_ANGLES))
# A label is anchored at a corner, or at an edge if it is directly above, below or beside its point.
_ANCHOR_OFFSETS = np.clip(1.5 * _DIRECTIONS, -1, 1)

# Penalties are added to a candidate's distance.
_LABEL_CROSSING_PENALTY = 45  # A segment passes through a label.
_LEADER_CROSSING_PENALTY = 12  # A leader line passes through a marker or another segment.
# A label that touches another point's marker appears to belong to that point.
_ADJACENT_AMBIGUITY_PENALTY = 5
_DISTANT_AMBIGUITY_PENALTY = 30


def place_labels(
    points: Float64Array,
    label_sizes: Float64Array,
    preferred_directions: Float64Array,
    viewport_size: Float64Array,
    obstacle_segments: Float64Array,
) -> tuple[Float64Array, Float64Array]:
    """Return the center and the leader line of each point's label, or NaN where there is none.

    In order, each label takes the free position with the lowest cost inside `viewport_size`. The
    cost favors a short distance, the label's preferred direction, and few crossings with segments.
    """
    half_sizes = label_sizes / 2 + _LABEL_PADDING
    layout = _LabelLayout(
        points, half_sizes, preferred_directions, viewport_size, obstacle_segments
    )
    is_visible = ((points >= 0) & (points <= viewport_size)).all(axis=1)
    layout.place_in_order(np.flatnonzero(is_visible))
    for _ in range(_REFINEMENT_PASS_COUNT):
        for index in np.flatnonzero(layout.measure_leaders() > _LONG_LEADER_LENGTH).tolist():
            layout.reposition_label_group(index)
        layout.place_in_order(np.flatnonzero(layout.find_suboptimal_labels()))
        layout.place_in_order(np.flatnonzero(is_visible & np.isnan(layout.boxes[:, 0])))
    return (layout.boxes[:, :2] + layout.boxes[:, 2:]) / 2, layout.segments[: len(points)]


def find_crossed_labels(
    centers: Float64Array, label_sizes: Float64Array, leaders: Float64Array
) -> BoolArray:
    """Return a mask of the labels that a leader line passes through."""
    boxes = _create_boxes(centers, label_sizes / 2)
    return np.asarray(_find_segment_box_intersections(leaders, boxes).any(axis=0))


class _LabelLayout:
    """The label box of each point. `segments` holds the leader lines, followed by the obstacles."""

    def __init__(
        self,
        points: Float64Array,
        half_sizes: Float64Array,
        preferred_directions: Float64Array,
        viewport_size: Float64Array,
        obstacle_segments: Float64Array,
    ) -> None:
        self._points, self._half_sizes = points, half_sizes
        self._preferred_directions, self._viewport_size = preferred_directions, viewport_size
        self._markers = _create_boxes(points, _MARKER_RADIUS)
        self.boxes = np.full((len(points), 4), np.nan)
        self.segments = np.vstack([self.boxes, obstacle_segments])

    def measure_leaders(self) -> Float64Array:
        """Return the length of each leader line, or 0 where there is none."""
        leaders = np.nan_to_num(self.segments[: len(self.boxes)])
        return np.asarray(np.linalg.norm(leaders[:, 2:] - leaders[:, :2], axis=1))

    def find_suboptimal_labels(self) -> BoolArray:
        """Return a mask of the labels that have a leader line or are crossed by a segment."""
        segments = self.segments[~np.isnan(self.segments[:, 0])]
        is_crossed = _find_segment_box_intersections(segments, self.boxes).any(axis=0)
        return np.asarray((self.measure_leaders() > 0) | is_crossed)

    def reposition_label_group(self, index: int) -> None:
        """Place label `index` before its nearest labels, if that shortens the group's leaders."""
        point, boxes, segments = self._points[index], self.boxes.copy(), self.segments.copy()
        distances = np.linalg.norm(point.clip(boxes[:, :2], boxes[:, 2:]) - point, axis=1)
        distances[index] = -1
        group_size = min(1 + _REPOSITIONED_NEIGHBOR_COUNT, np.isfinite(distances).sum())
        group = distances.argsort()[:group_size]
        previous_cost = np.square(self.measure_leaders()[group]).sum()
        self.boxes[group] = self.segments[group] = np.nan
        self.place_in_order(group)
        cost = np.square(self.measure_leaders()[group]).sum()
        if cost >= previous_cost or np.isnan(self.boxes[group]).any():
            self.boxes, self.segments = boxes, segments

    def place_in_order(self, indices: NDArray[np.intp]) -> None:
        """Move each of these labels to the free position with the lowest cost."""
        for index in indices.tolist():
            self._place_label(index)

    def _place_label(self, index: int) -> None:
        point, half_size = self._points[index], self._half_sizes[index]
        self.boxes[index] = self.segments[index] = np.nan
        search_area = _create_boxes(point[None], _RING_RADII[-1] + 2 * half_size)
        labels = self.boxes[_find_box_overlaps(search_area, self.boxes)[0]]
        markers = self._markers[_find_box_overlaps(search_area, self._markers)[0]]
        anchors = point + _DIRECTIONS * _DISTANCES[:, None]
        boxes = _create_boxes(anchors + _ANCHOR_OFFSETS * half_size, half_size)
        is_inside = ((boxes[:, :2] >= 0) & (boxes[:, 2:] <= self._viewport_size)).all(axis=1)
        is_blocked = _find_box_overlaps(boxes, np.vstack([labels, markers])).any(axis=1)
        candidates = np.flatnonzero(is_inside & ~is_blocked)
        if not len(candidates):
            return
        boxes = boxes[candidates]
        segments = self.segments[_find_segment_box_intersections(self.segments, search_area)[:, 0]]
        other_markers = markers[~_find_box_overlaps(_create_boxes(point[None], 0), markers)[0]]
        needs_leader = _DISTANCES[candidates] > _ADJACENT_DISTANCE
        is_ambiguous = _find_box_overlaps(boxes + np.array([-3, -3, 3, 3]), other_markers).any(1)
        costs = (
            _DISTANCES[candidates]
            - 2 * _DIRECTIONS[candidates] @ self._preferred_directions[index]
            + _LABEL_CROSSING_PENALTY * _find_segment_box_intersections(segments, boxes).sum(axis=0)
            + is_ambiguous
            * np.where(needs_leader, _DISTANT_AMBIGUITY_PENALTY, _ADJACENT_AMBIGUITY_PENALTY)
        )
        leaders = np.hstack([np.broadcast_to(point, anchors.shape), anchors])[candidates]
        if needs_leader[costs.argmin()]:
            label_crossings = _find_segment_box_intersections(leaders, labels).sum(axis=1)
            other_crossings = _find_segment_box_intersections(leaders, other_markers).sum(axis=1)
            other_crossings += _find_segment_intersections(leaders, segments).sum(axis=1)
            costs += needs_leader * (
                _LABEL_CROSSING_PENALTY * label_crossings
                + _LEADER_CROSSING_PENALTY * other_crossings
            )
        best_index = costs.argmin()
        self.boxes[index] = boxes[best_index]
        self.segments[index] = leaders[best_index] if needs_leader[best_index] else np.nan


def _create_boxes(centers: Float64Array, half_size: Float64Array | float) -> Float64Array:
    return np.hstack([centers - half_size, centers + half_size])


def _find_box_overlaps(boxes: Float64Array, other_boxes: Float64Array) -> BoolArray:
    """Return a mask with a row for each of `boxes` and a column for each of `other_boxes`."""
    left, bottom, right, top = boxes.T[:, :, None]
    overlaps_in_x = (left < other_boxes[:, 2]) & (right > other_boxes[:, 0])
    return np.asarray(overlaps_in_x & (bottom < other_boxes[:, 3]) & (top > other_boxes[:, 1]))


def _find_segment_box_intersections(segments: Float64Array, boxes: Float64Array) -> BoolArray:
    """Return a mask with a row for each segment and a column for each box.

    A segment intersects a box if their bounds overlap and a diagonal of the box straddles it.
    """
    bounds = np.sort(segments.reshape(-1, 2, 2), axis=1).reshape(-1, 4)
    is_straddled = _find_straddling_segments(segments, boxes)
    is_straddled |= _find_straddling_segments(segments, boxes[:, [0, 3, 2, 1]])
    return _find_box_overlaps(bounds, boxes) & is_straddled


def _find_segment_intersections(segments: Float64Array, other_segments: Float64Array) -> BoolArray:
    is_straddled = _find_straddling_segments(segments, other_segments)
    return is_straddled & _find_straddling_segments(other_segments, segments).T


def _find_straddling_segments(lines: Float64Array, segments: Float64Array) -> BoolArray:
    """Test whether each segment's endpoints lie on opposite sides of each infinite line."""
    x0, y0, x1, y1 = lines.T[:, :, None]
    start_side, end_side = (
        (x1 - x0) * (segments[:, column + 1] - y0) - (y1 - y0) * (segments[:, column] - x0)
        for column in (0, 2)
    )
    return np.asarray(start_side * end_side < 0)
