"""`natmal explore`: write an interactive map of word vectors as an HTML file."""

import argparse
import logging
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path

from natmal.cli import vector_io
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.errors import OutputError
from natmal.io import files
from natmal.utils.formatting import format_count
from natmal.vectors.vectors import Vectors
from natmal.visualization.explorer.page import ExploreParameters, explore

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a vector file of any format")
    parser.add_argument(
        "-o", "--output", metavar="OUT", required=True, help="the output .html file"
    )
    add_parameter_flags(parser, ExploreParameters)
    vector_io.add_encoding_flag(parser)


def run(args: argparse.Namespace) -> None:
    parameters = {"title": Path(args.model).stem, **get_parameter_values(args, ExploreParameters)}
    config = ExploreParameters(**parameters)
    check_output(args.output, [args.model])
    write_page(Vectors.load(args.model, config.limit, encoding=args.encoding), args.output, config)


def check_output(path: str, inputs: Iterable[files.PathLike]) -> None:
    """Raise `OutputError` unless `path` is a writable HTML file that is not one of `inputs`."""
    files.check_output(path, inputs)
    suffixes = [suffix.lower() for suffix in Path(path).suffixes]
    if suffixes and not {".html", ".htm"} & set(suffixes):
        raise OutputError(
            f"The map is an HTML page, so the output path {path} should end in .html."
        )


def write_page(vectors: Vectors, path: str, config: ExploreParameters) -> None:
    """Write the explorer page of `vectors` to `path`."""
    explore(vectors, **asdict(config)).save(path)
    word_count = min(len(vectors), config.limit)
    logger.info(
        f"Wrote a map of {format_count(word_count, 'word')} to {path}. Open it in a browser."
    )
