"""Reshaping and scaling of samples for the network, and the inverse transform."""

import logging
import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from natmal.datasets import images, pixels
from natmal.datasets.numeric_dataset import NumericDataset, Shape
from natmal.datasets.numeric_options import TableLayout, format_label
from natmal.errors import InputError
from natmal.parameters import format_parameter_name
from natmal.utils.arrays import Array, Float32Array, Float64Array

_MAX_COLUMN_COUNT = 100_000
_SHAPE_ADVICE = f"set {format_parameter_name('shape')} to rows"

logger = logging.getLogger(__name__)


@dataclass
class Preprocessor:
    """Maps a value to (value - offset) / scale: pixels to [0, 1], and columns to z-scores."""

    shape: Shape
    offset: Float64Array
    scale: Float64Array  # 0 for a constant column
    layout: TableLayout
    original_shape: Shape  # of a training sample, before downscaling and moving its channels

    @classmethod
    def from_dataset(cls, dataset: NumericDataset, shape: str | None, max_size: int) -> Self:
        """Fit to training data. Flattened images in `dataset` are reshaped in place."""
        _reshape_samples(dataset, shape)
        values, source = dataset.values, dataset.source
        if values.ndim == 2:
            if values.shape[1] > _MAX_COLUMN_COUNT:
                raise InputError(
                    f"{source} has {values.shape[1]:,} columns. The limit is {_MAX_COLUMN_COUNT:,}."
                )
            if max(-float(values.min()), float(values.max())) > 1e100:
                raise InputError(f"Some values of {source} exceed 1e100. Rescale them.")
            offset, scale = values.mean(0, np.float64), values.std(0, np.float64)
            scale[values.min(0) == values.max(0)] = 0  # instead of the mean's rounding error
            return cls(values.shape[1:], offset, scale, dataset.layout, values.shape[1:])
        low, high = (0, 255) if dataset.is_from_image_files else _detect_pixel_range(values)
        offset, scale = np.array([low], float), np.array([high - low], float)
        image_shape = images.limit_shape(_move_channels_last(dataset).shape[1:], max_size)
        layout = replace(dataset.layout, columns=[])  # pixels are matched by position
        return cls(image_shape, offset, scale, layout, values.shape[1:])

    def __post_init__(self) -> None:
        expected_shape = (1,) if self.is_image else self.shape
        is_valid = len(self.shape) == 1 or (self.is_image and self.shape[2] in (1, 3))
        if not is_valid or not self.offset.shape == self.scale.shape == expected_shape:
            raise ValueError(f"offset and scale do not match the shape {self.shape}")

    @property
    def is_image(self) -> bool:
        """Whether the samples are images, and not rows."""
        return len(self.shape) == 3

    def __str__(self) -> str:
        if not self.is_image:
            return f"rows of {self.shape[0]:,} numbers"
        mode = "grayscale" if self.shape[2] == 1 else "color"
        return f"{mode} images of {self.shape[1]} x {self.shape[0]} pixels"

    def transform(self, dataset: NumericDataset) -> Array:
        """Return float32 samples, or uint8 pixels that represent [0, 1].

        An unnamed label column beside the pixels moves to `dataset.labels`.
        """
        for shape in (self.original_shape, self.shape):
            if self.is_image and dataset.values.shape[1:] == (math.prod(shape) + 1,):
                _extract_label_column(dataset)
            is_flat = dataset.values.ndim == 2 or not self.is_image
            if is_flat and dataset.values[0].size == math.prod(shape):
                dataset.values = dataset.values.reshape(-1, *shape)
        values = dataset.values
        if self.is_image and values.ndim > 2:
            if values.shape[2:] in ((3,), (4,)) and min(self.original_shape[:2]) > 4:
                raise InputError(f"{dataset.source} is one color image. Pass a list: [image].")
            return self._transform_images(dataset)
        if values.shape[1:] != self.shape:
            raise InputError(
                f"The model takes {self}, but the samples of {dataset.source} have the shape "
                f"{values.shape[1:]}. Pass the same columns and parameters as in training."
            )
        weights = np.divide(1, self.scale, np.zeros_like(self.scale), where=self.scale > 0)
        standardized: Float32Array = ((values - self.offset) * weights).astype(np.float32)
        return standardized

    def _transform_images(self, dataset: NumericDataset) -> Array:
        values = _move_channels_last(dataset)
        offset, scale = float(self.offset[0]), float(self.scale[0])
        low, high = float(values.min()), float(values.max())
        has_byte_range = low >= 0 and 2 < high <= 255
        if dataset.is_from_image_files or ((offset, scale) == (0, 1) and has_byte_range):
            offset, scale = 0, 255
        elif (offset, scale) == (0, 255) and values.dtype.kind == "f" and low >= 0 and high <= 1:
            scale = 1
        if low < offset - scale / 2 or high > offset + 2 * scale:
            raise InputError(
                f"The pixels of {dataset.source} range from {low:g} to {high:g}, but the model was "
                f"trained on {offset:g} to {offset + scale:g}. Rescale them to that range."
            )
        if values.dtype != np.uint8 or (offset, scale) != (0, 255):
            values = values.astype(np.float32)
            values -= offset
            values /= scale
        if values.shape[3] == 4:  # composite on white, as for image files
            colors, alpha = np.split(
                values / np.float32(255 if values.itemsize == 1 else 1), [3], 3
            )
            values = colors * alpha + 1 - alpha
        if values.shape[1:] == self.shape:
            return values
        return images.resize_images(values, self.shape)

    def inverse_transform(self, rows: Float32Array) -> Array:
        """Return the network's output in the data's units. Gray images have no channel axis."""
        if not self.is_image:
            return rows * self.scale + self.offset
        shape = self.shape[:2] if self.shape[2] == 1 else self.shape
        return (rows * float(self.scale[0]) + float(self.offset[0])).reshape(-1, *shape)


def _reshape_samples(dataset: NumericDataset, requested_shape: str | None) -> None:
    values = dataset.values
    if requested_shape == "rows":
        dataset.values = values.reshape(len(values), -1)
    elif requested_shape is not None:
        shape = tuple(map(int, requested_shape.split("x")))
        if values.shape[1:] == (math.prod(shape) + 1,):
            _extract_label_column(dataset)
        if dataset.values[0].size != math.prod(shape):
            raise InputError(
                f"The samples of {dataset.source} have {dataset.values[0].size:,} values, but "
                f"{format_parameter_name('shape')} {requested_shape} needs {math.prod(shape):,}."
            )
        dataset.values = dataset.values.reshape(-1, *shape)
    elif values.ndim == 2:
        if pixels.detect_image_shape(values[:, 1:]):
            _extract_label_column(dataset)
        if detected_shape := pixels.detect_image_shape(dataset.values):
            dataset.values = dataset.values.reshape(-1, *detected_shape)
            logger.info(f"Detected an image in each row. To read plain numbers, {_SHAPE_ADVICE}.")


def _extract_label_column(dataset: NumericDataset) -> None:
    if (index := pixels.detect_label_index(dataset.values)) is None:
        raise InputError(
            f"Each row of {dataset.source} has one value more than an image. Set "
            f"{format_parameter_name('label_column')}, remove that column, or {_SHAPE_ADVICE}."
        )
    logger.info(
        f"Took the label from the {'last' if index else 'first'} column of {dataset.source}."
    )
    dataset.labels = dataset.labels or list(map(format_label, dataset.values[:, index].tolist()))
    dataset.values = dataset.values[:, :-1] if index else dataset.values[:, 1:]


def _move_channels_last(dataset: NumericDataset) -> Array:
    """Return NHWC images from NHW, NHWC, or PyTorch's NCHW."""
    values = dataset.values[..., None] if dataset.values.ndim == 3 else dataset.values
    if values.shape[3] in (1, 3, 4):
        return values
    if values.shape[1] in (1, 3, 4):
        return np.moveaxis(values, 1, 3)
    raise InputError(
        f"The samples of {dataset.source} have the shape {values.shape[1:]}, but an image has 1, 3 "
        f"or 4 channels. To read plain numbers, {_SHAPE_ADVICE}."
    )


def _detect_pixel_range(values: Array) -> tuple[float, float]:
    """Return the values of black and white: [0, 1] or [0, 255] if one fits, or the extremes."""
    low, high = float(values.min()), float(values.max())
    for white in (1, 255):
        if low >= 0 and white / 2 < high <= white:
            return 0, white
    return low, high if high > low else low + 1
