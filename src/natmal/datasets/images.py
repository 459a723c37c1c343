"""Decoding of image files, and conversion of images to one size and channel count."""

import logging
import math
import os
import statistics
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from natmal.datasets.numeric_dataset import NumericDataset, Shape
from natmal.errors import InputError
from natmal.io.files import translate_read_errors
from natmal.io.inputs import InputFile, open_seekable
from natmal.utils.arrays import Array
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_count, format_truncated_list
from natmal.utils.progress import show_progress

# A subset of Pillow's formats: for EPS, it would start a subprocess.
_FORMATS = ("PNG", "JPEG", "WEBP", "GIF", "BMP", "TIFF", "PPM")
_LUMA_WEIGHTS = np.array([0.299, 0.587, 0.114], np.float32)

logger = logging.getLogger(__name__)


class NotImageError(InputError):
    """A file is not in a supported image format."""


def read_images(
    source: str, files: Iterable[InputFile], max_size: int, shape: Shape | None
) -> NumericDataset:
    """Read the images among `files`, in `shape` or else in their median shape."""
    warning_logger = RateLimitedLogger()
    images: dict[Path, NDArray[np.uint8]] = {}
    skipped_names = []
    with show_progress("Reading", None, "files") as advance:
        for file in files:
            advance(1)
            try:
                images[Path(file.name)] = _decode_image(file, max(shape[:2]) if shape else max_size)
            except InputError as error:
                if file.is_explicit:
                    raise
                if isinstance(error, NotImageError):
                    skipped_names.append(Path(file.name).name)
                else:
                    warning_logger.warn("Corrupt images", f"{error} It was skipped.")
    warning_logger.close()
    skipped = format_truncated_list(skipped_names)
    if not images:
        advice = f" To read an array or a table, pass its path: {skipped}." if skipped else ""
        raise InputError(f"{source} contains no images ({', '.join(_FORMATS)}).{advice}")
    if skipped:
        logger.info(f"Skipped {format_count(len(skipped_names), 'non-image file')}: {skipped}.")
    shape = shape or _compute_median_shape([image.shape for image in images.values()], max_size)
    if resized_count := sum(image.shape[:2] != shape[:2] for image in images.values()):
        logger.info(
            f"Scaled and cropped {format_count(resized_count, 'image')} to "
            f"{shape[1]} x {shape[0]} pixels."
        )
    paths = [path.absolute() for path in images]
    root = Path(os.path.commonpath([path.parent for path in paths]))
    ids = [path.relative_to(root).as_posix() for path in paths]
    labels = [relative_path.rpartition("/")[0] for relative_path in ids]
    values = resize_images(list(images.values()), shape)
    labels = labels if any(labels) else [root.name] * len(ids)
    return NumericDataset(source, values, ids, labels, is_from_image_files=True)


def _decode_image(file: InputFile, size: int) -> NDArray[np.uint8]:
    """Return upright, opaque pixels, with a shorter side of at most `size`. Gray has 1 channel."""
    with translate_read_errors(file.name), open_seekable(file) as stream, warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Pillow warns of malformed EXIF data and of large images
        try:
            source_image = Image.open(stream, formats=_FORMATS)
            source_image.draft(None, (2 * size, 2 * size))
            image = _convert_to_rgb(ImageOps.exif_transpose(source_image))
        except UnidentifiedImageError as error:
            if file.suffix not in ("png", "jpg", "jpeg"):
                raise NotImageError(f"{file.name} is not {', '.join(_FORMATS)}.") from error
            raise InputError(f"{file.name} is corrupt, or has the wrong extension.") from error
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
            raise InputError(f"Cannot read the image {file.name}: {error}.") from error
    if min(image.size) > size:
        image = ImageOps.cover(image, (size, size), Image.Resampling.LANCZOS)
    pixels = np.asarray(image)
    return pixels[..., :1].copy() if (pixels == pixels[..., :1]).all() else pixels


def _convert_to_rgb(image: Image.Image) -> Image.Image:
    if image.mode == "F":
        raise ValueError("its pixels are floats of an unknown range; save such images as .npy")
    if image.mode.startswith("I"):  # 16 bits, which `convert` would clip instead of scaling
        image = Image.fromarray((np.asarray(image) // 257).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        background = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(background, image.convert("RGBA"))
    return image.convert("RGB")


def _compute_median_shape(shapes: list[Shape], max_size: int) -> Shape:
    """Return the median aspect ratio at the median area, in color if any image is."""
    ratio = statistics.median_low(height / width for height, width, _ in shapes)
    area = statistics.median_low(height * width for height, width, _ in shapes)
    height, width = round(math.sqrt(area * ratio)), round(math.sqrt(area / ratio))
    return limit_shape((height, width, max(shape[2] for shape in shapes)), max_size)


def limit_shape(shape: Shape, max_size: int) -> Shape:
    """Return the same aspect ratio with no side above `max_size`, and no alpha channel."""
    factor = min(1, max_size / max(shape[:2]))
    height, width = (max(1, round(side * factor)) for side in shape[:2])
    return height, width, min(shape[2], 3)


def resize_images(images: Sequence[Array] | Array, shape: Shape) -> Array:
    """Center-crop and scale uint8 or float32 images to `shape`."""
    output, size = np.empty((len(images), *shape), images[0].dtype), (shape[1], shape[0])
    for index, image in enumerate(images):
        if image.shape[:2] != shape[:2]:
            channels = (Image.fromarray(channel) for channel in np.moveaxis(image, 2, 0))
            image = np.dstack([np.asarray(ImageOps.fit(channel, size)) for channel in channels])
        if image.shape[2] > shape[2]:
            image = image @ _LUMA_WEIGHTS[:, None] + (0.5 if image.dtype == np.uint8 else 0)
        output[index] = image
    return output
