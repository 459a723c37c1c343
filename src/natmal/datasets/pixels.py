"""Detection of flattened images in numeric rows, as in MNIST's CSV files."""

import math

import numpy as np

from natmal.datasets.numeric_dataset import Shape
from natmal.utils.arrays import Array, Float64Array

_SAMPLE_ROW_COUNT = 500


def detect_image_shape(rows: Array) -> Shape | None:
    """Return the shape of the square gray or interleaved RGB images that `rows` are, if any.

    A pixel is closer to the value one image row later than to the value half a row later. That
    does not hold for an embedding, a spectrum or a table that happens to have 64 columns.
    """
    for channel_count in (1, 3):
        size = math.isqrt(rows.shape[1] // channel_count)
        if size >= 8 and size * size * channel_count == rows.shape[1]:
            sample = rows[:: max(1, len(rows) // _SAMPLE_ROW_COUNT)].astype(np.float64)
            sample -= sample.mean(axis=0)
            horizontal, vertical, distant = (
                _compute_mean_squared_difference(sample, channel_count * lag)
                for lag in (1, size, size // 2)
            )
            if max(horizontal, vertical) < 0.75 * distant:
                return size, size, channel_count
    return None


def _compute_mean_squared_difference(rows: Float64Array, lag: int) -> float:
    return float(np.square(rows[:, lag:] - rows[:, :-lag]).mean())


def detect_label_index(rows: Array) -> int | None:
    """Return the label's index, 0 or -1, in rows that have one value more than an image.

    A label takes a few integer values. A corner pixel takes many, or is nearly constant.
    """

    def is_label_column(column: Array) -> bool:
        values, counts = np.unique(column, return_counts=True)
        has_few_values = len(values) <= min(100, len(column) / 2)
        return has_few_values and int(counts.max()) < 0.8 * len(column) and not (values % 1).any()

    indices = [index for index in (0, -1) if is_label_column(rows[:, index])]
    return indices[0] if len(indices) == 1 else None
