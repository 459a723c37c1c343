"""`natmal eval`: score vectors on analogy and similarity sets."""

import argparse
from typing import Any

from natmal.cli import vector_io
from natmal.cli.output import print_json, print_table
from natmal.datasets.evaluation_sets import BUNDLED_SETS
from natmal.vectors.evaluation.scores import Score
from natmal.vectors.vectors import ANALOGY_LIMIT, Vectors


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments of the command."""
    parser.add_argument("model", metavar="MODEL", help="a vector file of any format")
    parser.add_argument(
        "sets",
        metavar="SET",
        nargs="*",
        help=f"a file, or {', '.join(BUNDLED_SETS)} (default: all three)",
    )
    parser.add_argument(
        "--limit",
        metavar="N",
        type=int,
        default=ANALOGY_LIMIT,
        help="use only the first N words for analogies (default: %(default)s)",
    )
    vector_io.add_table_flags(parser)
    vector_io.add_encoding_flag(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Evaluate the vectors, and print a row for each set and section."""
    vectors = Vectors.load(args.model, encoding=args.encoding)
    scores = vectors.evaluate(*args.sets, limit=args.limit, **vector_io.get_table_parameters(args))
    if args.json:
        print_json(list(map(_convert_to_json, scores)))
        return
    rows = [["Set", "Score", "95% interval", "Answered", "Coverage"]]
    for score in scores:
        rows += [
            _format_row(score, ""),
            *(_format_row(section, "  ") for section in score.sections),
        ]
    print_table(rows, "<>>>>")


def _convert_to_json(score: Score) -> dict[str, Any]:
    return {
        "name": score.name,
        "kind": score.kind,
        "score": score.score,
        "answered": score.answered,
        "total": score.total,
        "interval": score.interval,
        "sections": list(map(_convert_to_json, score.sections)),
    }


def _format_row(score: Score, indent: str) -> list[str]:
    format_spec = ".1%" if score.kind == "analogy" else ".3f"
    return [
        indent + score.name,
        "none" if score.score is None else format(score.score, format_spec),
        " to ".join(format(bound, format_spec) for bound in score.interval or ()),
        f"{score.answered:,} of {score.total:,}",
        f"{score.answered / score.total:.1%}",
    ]
