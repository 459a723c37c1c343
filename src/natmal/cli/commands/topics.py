"""`natmal topics`: the components of an LSA model, and the vectors of documents."""

import argparse
import logging
from dataclasses import fields
from pathlib import Path

from natmal.cli import vector_io
from natmal.cli.arguments import add_parameter_flags
from natmal.cli.output import print_json, print_table
from natmal.embeddings.lsa import LSA
from natmal.embeddings.training.reading import READER_PARAMETER_NAMES
from natmal.errors import SettingError
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from natmal train --method lsa")
    parser.add_argument(
        "documents", nargs="*", type=Path, help="texts to convert to vectors, named 1, 2, 3..."
    )
    parser.add_argument(
        "-k", "--topn", metavar="N", type=int, default=8, help="terms to list (default: 8)"
    )
    parser.add_argument("--json", action="store_true", help="print the terms as JSON")
    vector_io.add_output_flags(parser, required=False)
    # The model's tokenizer replaces the other corpus parameters.
    excluded_names = {field.name for field in fields(CorpusParameters)} - {*READER_PARAMETER_NAMES}
    add_parameter_flags(parser, CorpusParameters, excluded_names)


def run(args: argparse.Namespace) -> None:
    if bool(args.documents) != bool(args.output):
        raise SettingError("To convert documents to vectors, pass both their files and -o OUT.")
    for name in ("format", *READER_PARAMETER_NAMES):
        if getattr(args, name) is not None and not args.documents:
            raise SettingError(
                f"{format_parameter_name(name)} needs documents to convert to vectors, and -o OUT."
            )
    model = LSA.load(args.model)
    if args.documents:
        _write_documents(model, args)
    if args.json or not args.documents:
        _print_terms(model, args)


def _print_terms(model: LSA, args: argparse.Namespace) -> None:
    topics = list(zip(model.singular_values.tolist(), model.top_terms(args.topn), strict=True))
    if args.json:
        print_json(
            [
                {"singular_value": value, "terms": vector_io.convert_ranking_to_json(terms)}
                for value, terms in topics
            ]
        )
        return
    rows = [
        [str(number), f"{value:.2f}", "  ".join(f"{weight:+.2f} {word}" for word, weight in terms)]
        for number, (value, terms) in enumerate(topics, 1)
        if value
    ]
    print_table(rows, ">><")


def _write_documents(model: LSA, args: argparse.Namespace) -> None:
    from natmal.io.inputs import list_input_files

    vector_io.check_output(args, [args.model, *list_input_files(args.documents)])
    flags = {name: getattr(args, name) for name in READER_PARAMETER_NAMES}
    model.set_params(**{name: value for name, value in flags.items() if value is not None})
    model.validate_parameters()
    matrix = model.transform(args.documents)
    Vectors(map(str, range(1, len(matrix) + 1)), matrix, copy=False).save(args.output, args.format)
    logger.info(f"Wrote {len(matrix):,} document vectors to {args.output}.")
