"""`natmal refine`: move synonyms together and antonyms apart."""

import argparse
import logging

from natmal.cli import vector_io
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.output import print_json, print_table
from natmal.io.inputs import list_input_files
from natmal.lexicon.refine import PairReport, RefineParameters, refine
from natmal.vectors.formats import registry
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)

_PAIR_FLAGS = {
    "synonyms": "word pairs to move together, one per line",
    "antonyms": "word pairs to move apart",
    "exclude": "word pairs not to use, such as those of a test set",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("model", metavar="MODEL", help="a vector file of any format")
    vector_io.add_output_flags(parser)
    for name, help_text in _PAIR_FLAGS.items():
        parser.add_argument(f"--{name}", metavar="FILE", action="append", help=help_text)
    add_parameter_flags(parser, RefineParameters)
    parser.add_argument("--limit", metavar="N", type=int, help="read only the first N words")
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: argparse.Namespace) -> None:
    """Refine the model, save it, and print statistics for the pairs."""
    pair_paths = {name: getattr(args, name) for name in _PAIR_FLAGS}
    pair_files = list_input_files(path for paths in pair_paths.values() for path in paths or ())
    vector_io.check_output(args, [args.model, *pair_files])
    vector_data = registry.read_vectors(args.model, args.limit, "utf-8")[1]
    parameters = get_parameter_values(args, RefineParameters)
    result = refine(Vectors.from_data(vector_data), **pair_paths, **parameters)
    is_native = registry.resolve_output_format(args.output, args.format) == "safetensors"
    vector_io.save_vectors(result.vectors, args, vector_data.dtype if is_native else "float32")
    logger.info(f"Words moved: {result.moved:,}. All others are unchanged.")
    if args.json:
        print_json(
            {
                "synonyms": _serialize_report(result.synonyms),
                "antonyms": _serialize_report(result.antonyms),
                "moved": result.moved,
            }
        )
    else:
        header = ["", "Pairs used", "Skipped", "Cosine before", "After"]
        rows = [_format_row("Synonyms", result.synonyms), _format_row("Antonyms", result.antonyms)]
        print_table([header, *rows], "<>>>>")


def _serialize_report(report: PairReport) -> dict[str, object]:
    return {
        "pairs": report.pairs,
        "skipped": report.skipped,
        "before": report.before,
        "after": report.after,
    }


def _format_row(label: str, report: PairReport) -> list[str]:
    means = ["" if mean is None else f"{mean:.3f}" for mean in (report.before, report.after)]
    return [label, f"{report.pairs:,}", f"{report.skipped:,}", *means]
