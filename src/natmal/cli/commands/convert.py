"""`natmal convert`: write vectors in another format or dtype."""

import argparse
import logging

import numpy as np

from natmal.cli import vector_io
from natmal.vectors import search
from natmal.vectors.formats import native, registry
from natmal.vectors.storage.matrix_storage import DenseStorage
from natmal.vectors.vectors import Vectors

_SAMPLE_WORD_COUNT = 200
_NEIGHBOR_COUNT = 10

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the command."""
    parser.add_argument("model", metavar="IN", help="a vector file of any format")
    vector_io.add_output_flags(parser, positional=True)
    parser.add_argument(
        "--dtype",
        default="float32",
        help=f"for a .safetensors file: {', '.join(native.DTYPES)} (default: float32)",
    )
    vector_io.add_input_flags(parser)


def run(args: argparse.Namespace) -> None:
    """Convert the file, and report what the output loses."""
    vector_io.check_output(args, [args.model], args.dtype)
    vectors = Vectors.load(args.model, args.limit, encoding=args.encoding)
    vector_io.save_vectors(vectors, args, args.dtype)
    if args.dtype != "float32" and len(vectors) > 1:
        _log_quantization_error(vectors, args.dtype)
    format = registry.resolve_output_format(args.output, args.format)
    if format != "safetensors" and vectors.settings:
        omitted_fields = (
            "the tokenizer" if format == "fasttext" else "the counts, the tokenizer or the settings"
        )
        logger.info(f"The {format} format does not store {omitted_fields}.")


def _log_quantization_error(vectors: Vectors, dtype: str) -> None:
    sample = np.unique(np.linspace(0, len(vectors) - 1, _SAMPLE_WORD_COUNT).astype(int))
    queries, neighbor_sets = [], []
    for storage in (
        DenseStorage(vectors.matrix),
        native.simulate_quantization(vectors.matrix, dtype),
    ):
        queries.append(search.normalize_rows(storage[sample]))
        norms = search.compute_storage_norms(storage)
        rankings = search.find_nearest_rows(queries[-1], storage, norms, _NEIGHBOR_COUNT + 1)
        neighbor_sets.append(
            {
                (row, neighbor)
                for row, (neighbors, _) in zip(sample, rankings, strict=True)
                for neighbor in neighbors
                if neighbor != row
            }
        )
    recall = len(neighbor_sets[0] & neighbor_sets[1]) / len(neighbor_sets[0])
    max_angle = np.degrees(np.linalg.norm(queries[0] - queries[1], axis=1).max())
    logger.info(
        f"On {len(sample)} words, {dtype} keeps {recall:.1%} of the {_NEIGHBOR_COUNT} nearest "
        f"neighbors, and rotates a vector by at most {max_angle:.2g} degrees."
    )
