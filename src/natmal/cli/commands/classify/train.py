"""`natmal classify train`: train a model on a labeled file."""

import argparse
import logging
import time
from pathlib import Path

from natmal.classification.backends.neural import check_has_embedding
from natmal.classification.classifier import Classifier
from natmal.cli import vector_io
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.output import print_json
from natmal.io.files import PathLike, check_distinct_paths, check_output, expand_user_path
from natmal.io.inputs import list_input_files

DATA_HELP = "tables, fastText's __label__ lines, or a directory or file for each class"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path, help=DATA_HELP)
    parser.add_argument(
        "-o", "--output", metavar="MODEL", required=True, help="the .safetensors file to write"
    )
    parser.add_argument(
        "--save-vectors", metavar="FILE", help="also write the embedding that a network learned"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_parameter_flags(parser, Classifier)


def run(args: argparse.Namespace) -> None:
    start_time = time.perf_counter()
    classifier = Classifier(**get_parameter_values(args, Classifier))
    classifier.validate_parameters()
    _check_outputs(args, classifier.model)
    classifier.fit(args.data).save(args.output)
    if args.save_vectors:
        vector_io.save_vectors(classifier.to_vectors(), _create_output_arguments(args.save_vectors))
    seconds = time.perf_counter() - start_time
    logging.getLogger(__name__).info(f"Wrote {args.output} in {seconds:.1f} s.")
    if args.json:
        report = classifier.held_out_
        print_json(
            {
                "rows": int(classifier.class_count_.sum()),
                "classes": classifier.classes_.tolist(),
                "seconds": round(seconds, 3),
                "held_out": report and report.to_dict(),
                **({"losses": classifier.losses_} if classifier.losses_ else {}),
            }
        )


def _check_outputs(args: argparse.Namespace, model: str) -> None:
    word_lists = [path for path in (args.stop_words, args.user_dictionary) if path]
    inputs: list[PathLike] = [*list_input_files([*args.data, *word_lists])]
    inputs += [args.vectors] if args.vectors else []
    inputs += expand_user_path(args.base).glob("*") if args.base else []
    check_output(args.output, inputs)
    if args.save_vectors:
        check_has_embedding(model)
        check_distinct_paths({"--output": args.output, "--save-vectors": args.save_vectors})
        vector_io.check_output(_create_output_arguments(args.save_vectors), inputs)


def _create_output_arguments(path: str) -> argparse.Namespace:
    return argparse.Namespace(output=path, format=None)
