"""The flags and output that the commands for vectors share."""

import argparse
import logging
from collections.abc import Collection, Iterable
from typing import Any

from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.output import print_table
from natmal.io import files
from natmal.io.tabular.parameters import TableParameters
from natmal.vectors.formats import registry
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)


def add_input_flags(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--limit", metavar="N", type=int, help="read only the first N words")
    add_encoding_flag(parser)


def add_encoding_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", default="utf-8", help="encoding of a third-party vector file (default: utf-8)"
    )


def add_table_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags that override table detection, except --encoding, which is for vectors."""
    add_parameter_flags(parser, TableParameters, ["encoding"])


def get_table_parameters(args: argparse.Namespace) -> dict[str, Any]:
    """Return the values of the flags that `add_table_flags` added."""
    return get_parameter_values(args, TableParameters) | {"encoding": None}


def add_output_flags(
    parser: argparse.ArgumentParser, *, positional: bool = False, required: bool = True
) -> None:
    """Add `-o OUT` (or a positional OUT) and `--format`, as `args.output` and `args.format`."""
    help_text = (
        "the file to write: .safetensors, .bin (word2vec binary), .vec or .txt (word2vec text)"
    )
    if positional:
        parser.add_argument("output", metavar="OUT", help=help_text)
    else:
        parser.add_argument("-o", "--output", metavar="OUT", required=required, help=help_text)
    names = ", ".join(registry.WRITERS)
    parser.add_argument("--format", help=f"{names} (default: inferred from OUT's extension)")


def check_output(
    args: argparse.Namespace, inputs: Collection[files.PathLike], dtype: str = "float32"
) -> None:
    """Raise before training if the output that `args` names cannot be written."""
    format = registry.resolve_output_format(args.output, args.format, dtype)
    for path in registry.get_output_paths(args.output, format):
        files.check_output(path, inputs)


def save_vectors(vectors: Vectors, args: argparse.Namespace, dtype: str = "float32") -> None:
    """Write `vectors` to the output that `args` names, and log it."""
    format = registry.resolve_output_format(args.output, args.format, dtype)
    vectors.save(args.output, format, dtype=dtype)
    paths = " and ".join(map(str, registry.get_output_paths(args.output, format)))
    logger.info(f"Wrote {len(vectors):,} words of {vectors.dim} dimensions to {paths} ({format}).")


def add_ranking_flags(parser: argparse.ArgumentParser, restrict_vocab_help: str) -> None:
    parser.add_argument(
        "-k", "--topn", metavar="N", type=int, default=10, help="words to list (default: 10)"
    )
    parser.add_argument("--restrict-vocab", metavar="N", type=int, help=restrict_vocab_help)


def convert_ranking_to_json(words: Iterable[tuple[str, float]]) -> list[dict[str, object]]:
    return [{"word": word, "score": score} for word, score in words]


def print_ranking(words: Iterable[tuple[str, float]]) -> None:
    print_table([[word, f"{score:.4f}"] for word, score in words], "<>")


def log_oov_words(vectors: Vectors, words: Iterable[str]) -> None:
    if vectors.subwords and (oov_words := [repr(word) for word in words if word not in vectors]):
        logger.info(f"Composed from n-grams: {', '.join(oov_words)}.")
