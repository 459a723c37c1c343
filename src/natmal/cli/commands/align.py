"""`natmal align`: rotate one vector space onto another, and list the least similar words."""

import argparse
import logging

from natmal.cli import vector_io
from natmal.cli.output import print_json
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the command."""
    parser.add_argument("source", metavar="SOURCE", help="the vectors to rotate")
    parser.add_argument("target", metavar="TARGET", help="the vectors that define the target space")
    vector_io.add_output_flags(parser)
    parser.add_argument(
        "--pairs",
        metavar="FILE",
        help="a source word and a target word on each line (default: the shared vocabulary)",
    )
    vector_io.add_table_flags(parser)
    vector_io.add_ranking_flags(parser, "list only words among the first N of both models")
    vector_io.add_input_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Write the aligned vectors, and print the words that moved most."""
    paths = [args.source, args.target]
    vector_io.check_output(args, [*paths, args.pairs] if args.pairs else paths)
    source, target = (Vectors.load(path, args.limit, encoding=args.encoding) for path in paths)
    alignment = source.align(target, args.pairs, **vector_io.get_table_parameters(args))
    moved_words = alignment.moved(args.topn, restrict_vocab=args.restrict_vocab)
    vector_io.save_vectors(alignment.vectors, args)
    pair_count, mean_cosine = len(alignment.rows), float(alignment.cosines.mean())
    logger.info(f"Fitted on {pair_count:,} pairs, whose mean cosine is now {mean_cosine:.3f}.")
    if alignment.skipped:
        logger.info(f"Pairs skipped for an unknown word: {alignment.skipped:,}.")
    if args.json:
        print_json(
            {
                "pairs": pair_count,
                "skipped": alignment.skipped,
                "cosine": mean_cosine,
                "moved": vector_io.convert_ranking_to_json(moved_words),
            }
        )
    else:
        logger.info("The words that moved most:")
        vector_io.print_ranking(moved_words)
