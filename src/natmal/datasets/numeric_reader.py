"""The entry point for reading samples and labels from paths, arrays or a data frame."""

import os
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from itertools import chain
from pathlib import Path, PurePath
from typing import Any

import numpy as np

from natmal.datasets import arrays, images
from natmal.datasets.label_files import read_label_file
from natmal.datasets.numeric_dataset import NumericDataset, Shape
from natmal.datasets.numeric_options import ReadOptions, format_label
from natmal.datasets.numeric_tables import read_numeric_frame, read_numeric_table
from natmal.errors import InputError
from natmal.io.encoding import EmptyError, NotTextError
from natmal.io.files import translate_read_errors
from natmal.io.inputs import InputFile, open_inputs
from natmal.utils.arrays import Array
from natmal.utils.formatting import format_count
from natmal.utils.values import is_data_frame

_IMAGE_SIGNATURES = (b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"RIFF", b"II*\0", b"MM\0*")
_IMAGE_SUFFIXES = ("bmp", "pbm", "pgm", "ppm")  # whose signatures could also start a table
_FORMAT_ADVICE = "Pass .npy, .npz, IDX, CSV, xlsx, JSON, Parquet, or a directory or zip of images."


def read_dataset(
    data: Any, labels: Any, options: ReadOptions, max_size: int, image_shape: Shape | None = None
) -> NumericDataset:
    """Read samples, with `labels` in place of those in `data`.

    Image files are resized to `image_shape`, or else to at most `max_size` pixels per side.
    """
    paths = data if isinstance(data, list | tuple) else [data]
    if paths and all(isinstance(path, str | os.PathLike) for path in paths):
        # Labels that `labels` replaces may be ambiguous.
        data_options = options if labels is None else replace(options, requires_labels=False)
        dataset = _read_paths(list(map(Path, paths)), data_options, max_size, image_shape)
        labels = arrays.find_idx_labels(Path(paths[0])) if labels is None else labels
    elif is_data_frame(data):
        dataset = read_numeric_frame(data, options)
    else:
        dataset = NumericDataset("the array", convert_to_array(data, "the samples"))
    dataset.values = _validate_values(dataset)
    dataset.layout = replace(dataset.layout, overrides=options.parameters.get_overrides())
    if labels is not None:
        has_columns = bool(dataset.layout.column_roles)  # then the table parameters describe `data`
        label_options = options.remove_table_overrides() if has_columns else options
        dataset.labels = _read_labels(labels, dataset, label_options)
    return dataset


def _read_paths(
    paths: list[Path], options: ReadOptions, max_size: int, image_shape: Shape | None
) -> NumericDataset:
    source = str(paths[0]) if len(paths) == 1 else "the files"
    with (
        closing(file for path in paths for file in open_inputs(path)) as remaining_files,
        translate_read_errors(source),
    ):
        if (first := next(remaining_files, None)) is None:
            raise EmptyError(source)
        files = chain([first], remaining_files)
        is_image = first.sample.startswith(_IMAGE_SIGNATURES) or first.suffix in _IMAGE_SUFFIXES
        if first.is_explicit and not is_image:
            if len(paths) > 1:
                raise InputError(f"{first.name} is not an image. Several paths must all be images.")
            return _read_file(first, options)
        if first.suffix == "npy" and paths[0].suffix.lower() == ".npz":
            return _read_npz(source, files, options.parameters.array)
        return images.read_images(source, files, max_size, image_shape)


def _read_file(file: InputFile, options: ReadOptions) -> NumericDataset:
    if arrays.is_array_file(file):
        return NumericDataset(file.name, arrays.read_array(file))
    try:
        return read_numeric_table(file, options)
    except NotTextError as error:
        raise InputError(f"{error} {_FORMAT_ADVICE}") from error


def _read_npz(source: str, files: Iterator[InputFile], array_name: str | None) -> NumericDataset:
    members, errors = {}, {}
    for file in filter(arrays.is_array_file, files):
        name = PurePath(file.name).stem
        try:
            members[name] = arrays.read_array(file)
        except arrays.ObjectArrayError as error:
            errors[name] = error
    if errors and (array_name in errors or not any(array.ndim > 1 for array in members.values())):
        raise errors.get(array_name or "", next(iter(errors.values())))
    if not members:
        raise InputError(f"{source} contains no arrays. {_FORMAT_ADVICE}")
    values, labels = arrays.select_arrays(source, members, array_name)
    return NumericDataset(source, values, labels=None if labels is None else _format_labels(labels))


def convert_to_array(values: Any, description: str) -> Array:
    """Convert an array-like or a sparse matrix. `description` names it in the error message."""
    try:
        return np.asarray(values.toarray() if hasattr(values, "toarray") else values)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"Cannot convert {description} to one array: {error}") from error


def _validate_values(dataset: NumericDataset) -> Array:
    values, source = dataset.values, dataset.source
    if values.dtype == object:
        with suppress(TypeError, ValueError):
            values = values.astype(np.float64)
    if values.dtype.kind not in "buif":
        raise InputError(f"Expected numbers in {source}, not values of type {values.dtype}.")
    if not 2 <= values.ndim <= 4 or not values.size:
        raise InputError(
            f"Found the shape {values.shape} in {source}. It must be (samples, columns), (samples, "
            "height, width) or (samples, height, width, channels), with no axis of length 0."
        )
    if values.dtype.kind == "f" and not (is_finite := np.isfinite(values)).all():
        sample_index, column_index, *_ = np.unravel_index(is_finite.argmin(), values.shape)
        names = dataset.layout.columns
        column = f', column "{names[column_index]}"' if names else ""
        raise InputError(
            f"Sample {dataset.get_id(int(sample_index))}{column} of {source} has a missing or "
            "infinite value. Impute the value or remove the sample."
        )
    return values


def _read_labels(labels: Any, dataset: NumericDataset, options: ReadOptions) -> list[str]:
    """Return one label per sample, from an array-like, an array file, a list file or a table."""
    source, parsed_labels = "the labels", None
    if isinstance(labels, str | os.PathLike):
        source = str(labels)
        with translate_read_errors(source), closing(file for file in open_inputs(labels)) as files:
            if (file := next(files, None)) is None:
                raise EmptyError(source)
            if arrays.is_array_file(file):
                labels = arrays.read_array(file)
            else:
                labels = parsed_labels = read_label_file(file, dataset, options)
    array = convert_to_array(labels, source)
    if array.shape not in ((len(dataset),), (len(dataset), 1)):
        raise InputError(
            f"Expected a label for each of {format_count(len(dataset), 'sample')}, "
            f"but found the shape {array.shape} in {source}."
        )
    return parsed_labels or _format_labels(array)


def _format_labels(labels: Array) -> list[str]:
    return [
        format_label(label.decode(errors="replace") if isinstance(label, bytes) else label)
        for label in labels.ravel().tolist()
    ]
