"""`natmal similar`: print the nearest words to a word or an expression."""

import argparse

from natmal.cli import vector_io
from natmal.cli.output import print_json, print_table
from natmal.errors import SettingError
from natmal.vectors import query
from natmal.vectors.vectors import Vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the command."""
    parser.add_argument("model", metavar="MODEL", help="a vector file of any format")
    parser.add_argument(
        "words", metavar="WORD", nargs="+", help='words to add, or "paris - france + germany"'
    )
    parser.add_argument(
        "--minus", metavar="WORD", action="append", default=[], help="a word to subtract"
    )
    vector_io.add_ranking_flags(parser, "search only the first N words")
    parser.add_argument("--cosmul", action="store_true", help="rank by 3CosMul, not 3CosAdd")
    parser.add_argument("--each", action="store_true", help="query each WORD separately")
    vector_io.add_input_flags(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Load the vectors, and answer one combined query or one query per word."""
    if args.each and (args.minus or args.cosmul):
        raise SettingError("--each cannot be combined with --minus or --cosmul.")
    vectors = Vectors.load(args.model, args.limit, encoding=args.encoding)
    (_run_separate_queries if args.each else _run_combined_query)(vectors, args.words, args)


def _run_combined_query(vectors: Vectors, words: list[str], args: argparse.Namespace) -> None:
    positive, negative = query.parse_expression(words, vectors.words)
    negative += args.minus
    find_neighbors = vectors.most_similar_cosmul if args.cosmul else vectors.most_similar
    neighbors = find_neighbors(positive, negative, args.topn, restrict_vocab=args.restrict_vocab)
    vector_io.log_oov_words(vectors, positive + negative)
    if args.json:
        print_json(vector_io.convert_ranking_to_json(neighbors))
    else:
        vector_io.print_ranking(neighbors)


def _run_separate_queries(vectors: Vectors, words: list[str], args: argparse.Namespace) -> None:
    neighbor_lists = vectors.nearest(words, args.topn, restrict_vocab=args.restrict_vocab)
    vector_io.log_oov_words(vectors, words)
    if args.json:
        print_json(list(map(vector_io.convert_ranking_to_json, neighbor_lists)))
    else:
        results = zip(words, neighbor_lists, strict=True)
        rows = [
            [word, neighbor, f"{score:.4f}"]
            for word, neighbors in results
            for neighbor, score in neighbors
        ]
        print_table(rows, "<<>")
