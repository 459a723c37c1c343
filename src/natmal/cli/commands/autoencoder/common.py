"""Arguments, model loading and output that the autoencoder commands share."""

import argparse
import logging
from collections.abc import Sequence
from itertools import chain
from pathlib import Path

import numpy as np

from natmal.autoencoder.autoencoder import Autoencoder
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.datasets.arrays import find_idx_labels
from natmal.datasets.numeric_options import NumericDataParameters
from natmal.errors import SettingError
from natmal.io.files import PathLike, check_output, open_output
from natmal.io.inputs import list_input_files
from natmal.io.tabular.writer import extend_header, write_table
from natmal.parameters import RuntimeParameters
from natmal.utils.arrays import Array
from natmal.utils.formatting import format_count

type TextColumn = tuple[str, Sequence[str]]  # the name, and one cell per row

logger = logging.getLogger(__name__)


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    help_text = ".npy, .npz, IDX, a table, image files, or a directory or zip of images"
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path, help=help_text)
    help_text = "one label per sample, which a cvae needs (default: the labels in DATA)"
    parser.add_argument("--labels", metavar="FILE", type=Path, help=help_text)


def list_data_files(args: argparse.Namespace) -> list[PathLike]:
    """Return every file that the arguments of `add_data_arguments` refer to."""
    labels = args.labels or find_idx_labels(args.data[0])
    return [*list_input_files([*args.data, *([labels] if labels else [])])]


def add_model_arguments(parser: argparse.ArgumentParser, *, reads_data: bool) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `autoencoder train`")
    if reads_data:
        add_data_arguments(parser)
        add_parameter_flags(parser, NumericDataParameters)
    add_parameter_flags(parser, RuntimeParameters)


def load_model(args: argparse.Namespace) -> Autoencoder:
    parameters = get_parameter_values(args, RuntimeParameters)
    if "data" in args:
        parameters |= get_parameter_values(args, NumericDataParameters)
    return Autoencoder.load(args.model, **parameters)


def add_output_argument(parser: argparse.ArgumentParser) -> None:
    help_text = "the file to write: .png, .jpg or .webp for images, .csv or .tsv for rows, or .npy"
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help=help_text)


def check_sample_output(model: Autoencoder, path: str, inputs: Sequence[PathLike]) -> None:
    """Reject an output path that cannot store the model's samples, or that is an input."""
    from natmal.autoencoder.image_grid import IMAGE_FORMATS

    preprocessor = model.fitted.preprocessor
    suffixes = [*(IMAGE_FORMATS if preprocessor.is_image else (".csv", ".tsv")), ".npy"]
    if Path(path).suffix.lower() not in suffixes:
        raise SettingError(
            f"For {preprocessor}, the output must end in one of {', '.join(suffixes)}."
        )
    check_output(path, inputs)


def write_samples(
    model: Autoencoder,
    path: str,
    samples: Array,
    grid_column_count: int | None,
    text_column: TextColumn | None,
) -> None:
    """Write an array, an image grid, or a table whose last column is `text_column`."""
    from natmal.autoencoder.image_grid import save_image

    preprocessor = model.fitted.preprocessor
    if Path(path).suffix.lower() == ".npy":
        with open_output(path) as file:
            np.save(file, samples, allow_pickle=False)
    elif preprocessor.is_image:
        save_image(model.picture(samples, grid_column_count), path)
    else:
        header = preprocessor.layout.columns or [f"x{n + 1}" for n in range(samples.shape[1])]
        rows = ([f"{value:.10g}" for value in sample] for sample in samples)
        if text_column:
            name, cells = text_column
            header = extend_header(header, [name])
            rows = ([*row, cell] for row, cell in zip(rows, cells, strict=True))
        write_table(path, chain([header], rows))
    logger.info(f"Wrote {format_count(len(samples), 'sample')} to {path}.")
