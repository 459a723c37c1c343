"""Rendering of many images as one grid."""

import math
from pathlib import Path

import numpy as np
from PIL import Image

from natmal.errors import SettingError
from natmal.io.files import PathLike, open_output
from natmal.utils.arrays import Array

IMAGE_FORMATS = {".png": "PNG", ".jpg": "JPEG", ".jpeg": "JPEG", ".webp": "WEBP"}

_MAX_GRID_SIZE = 16_383  # pixels per side, the limit of WebP
_GAP_SIZE = 2
_GAP_GRAY = 128  # visible against both black and white backgrounds
_MIN_CELL_SIZE = 56  # smaller images are upscaled by an integer factor


def create_image_grid(images: Array, column_count: int) -> Image.Image:
    """Tile images of the shape (height, width, channels), with values in [0, 1], row by row."""
    scale = math.ceil(_MIN_CELL_SIZE / max(images.shape[1:3]))
    height, width = (size * scale for size in images.shape[1:3])
    grid_height = math.ceil(len(images) / column_count) * (height + _GAP_SIZE) + _GAP_SIZE
    grid_width = column_count * (width + _GAP_SIZE) + _GAP_SIZE
    if max(grid_height, grid_width) > _MAX_GRID_SIZE:
        raise SettingError(
            f"The image would be {grid_width:,} x {grid_height:,} pixels, and the limit is "
            f"{_MAX_GRID_SIZE:,} per side. Generate fewer samples, or write them to an .npy file."
        )
    canvas = np.full((grid_height, grid_width, images.shape[3]), _GAP_GRAY, np.uint8)
    for index, image in enumerate(images):
        row, column = divmod(index, column_count)
        top, left = _GAP_SIZE + row * (height + _GAP_SIZE), _GAP_SIZE + column * (width + _GAP_SIZE)
        pixels = np.rint(image.clip(0, 1) * 255).repeat(scale, axis=0).repeat(scale, axis=1)
        canvas[top : top + height, left : left + width] = pixels
    return Image.fromarray(canvas[..., 0] if images.shape[3] == 1 else canvas)


def save_image(image: Image.Image, path: PathLike) -> None:
    """Write `image` atomically, in the format that the extension of `path` selects."""
    with open_output(path) as file:
        image.save(file, IMAGE_FORMATS[Path(path).suffix.lower()], quality=95, optimize=True)
