"""`natmal classify predict`: a prediction for each line, row or file."""

import argparse
import logging
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from natmal.classification.classifier import Classifier, count_truncated_texts
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.output import escape_control_characters, format_json
from natmal.datasets.labeled_text.batches import RecordBatch, iter_batches
from natmal.errors import SettingError
from natmal.io.files import check_output
from natmal.io.inputs import STANDARD_INPUT, list_input_files
from natmal.io.tabular.parameters import TextTableParameters, check_plain_text
from natmal.io.tabular.writer import get_output_delimiter, iter_extended_rows, write_table
from natmal.neural.sequences import log_truncation
from natmal.parameters import RuntimeParameters, create_integer_constraint
from natmal.text.text_batch import TextBatch
from natmal.utils.formatting import format_count

type Prediction = dict[str, Any]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `classify train`")
    help_text = "a text per line, a table, or a directory of texts (default: standard input)"
    parser.add_argument(
        "file", metavar="FILE", nargs="?", type=Path, default=STANDARD_INPUT, help=help_text
    )
    parser.add_argument(
        "-k", "--topn", metavar="N", type=int, default=1, help="labels to print (default: 1)"
    )
    parser.add_argument(
        "--explain", action="store_true", help="show the features behind each prediction"
    )
    parser.add_argument(
        "-o", "--output", metavar="TABLE", help="write the input and predictions to a .csv or .tsv"
    )
    parser.add_argument("--json", action="store_true", help="print JSON")
    parser.add_argument(
        "--plain-text",
        action="store_true",
        help="read lines as they are, even if they form a table",
    )
    add_parameter_flags(parser, TextTableParameters)
    add_parameter_flags(parser, RuntimeParameters)


def run(args: argparse.Namespace) -> None:
    table_parameters = TextTableParameters(**get_parameter_values(args, TextTableParameters))
    runtime = RuntimeParameters(**get_parameter_values(args, RuntimeParameters))
    create_integer_constraint(1).check("topn", args.topn)
    check_plain_text(table_parameters, args.plain_text)
    if args.output:
        if args.json:
            raise SettingError("Pass --output or --json, not both.")
        get_output_delimiter(args.output)
        check_output(args.output, [args.model, *list_input_files([args.file])])
    classifier = Classifier.load(args.model).set_params(**vars(table_parameters), **vars(runtime))
    topn = min(args.topn, len(classifier.classes_))
    batches = iter_batches(args.file, classifier, classifier.layout_, args.plain_text)
    results = _predict_batches(classifier, batches, topn, args.explain)
    if args.output:
        _write_copy(results, args.output, topn, args.explain)
    elif args.json:
        _print_json(results)
    else:
        _print_lines(results)


def _predict_batches(
    classifier: Classifier, batches: Iterable[RecordBatch], topn: int, explain: bool
) -> Iterator[tuple[RecordBatch, list[Prediction]]]:
    truncated_count = 0
    for batch in batches:
        yield batch, _predict_batch(classifier, batch, topn, explain)
        truncated_count += count_truncated_texts(classifier, TextBatch(batch.texts))
    log_truncation(truncated_count)


def _predict_batch(
    classifier: Classifier, batch: RecordBatch, topn: int, explain: bool
) -> list[Prediction]:
    probabilities = classifier.predict_proba(batch.texts)
    top_indices = np.argsort(-probabilities, axis=1, kind="stable")[:, :topn]
    labels, top_probabilities = (
        classifier.classes_[top_indices],
        np.take_along_axis(probabilities, top_indices, axis=1),
    )
    pairs = zip(labels.ravel().tolist(), top_probabilities.ravel().tolist(), strict=True)
    ranked = [{"label": label, "probability": probability} for label, probability in pairs]
    predictions = ranked
    if topn > 1:
        predictions = [
            ranked[start] | {"top": ranked[start : start + topn]}
            for start in range(0, len(ranked), topn)
        ]
    if explain:
        for prediction, reasons in zip(predictions, classifier.explain(batch.texts), strict=True):
            prediction["features"] = [
                {"feature": reason.feature, "weight": reason.weight} for reason in reasons
            ]
    return predictions


def _format_cells(prediction: Prediction) -> list[str]:
    cells: list[str] = []
    for candidate in prediction.get("top") or [prediction]:
        cells += str(candidate["label"]), f"{candidate['probability']:.4f}"
    if "features" in prediction:
        cells.append(
            ", ".join(
                f"{reason['feature']} {reason['weight']:+.2f}" for reason in prediction["features"]
            )
        )
    return cells


def _print_lines(results: Iterable[tuple[RecordBatch, list[Prediction]]]) -> None:
    for batch, predictions in results:
        rows = list(map(_format_cells, predictions))
        if batch.file_names:
            rows = [[file, *row] for file, row in zip(batch.file_names, rows, strict=True)]
        sys.stdout.write(
            "".join(["\t".join(map(escape_control_characters, row)) + "\n" for row in rows])
        )
        sys.stdout.flush()


def _print_json(results: Iterable[tuple[RecordBatch, list[Prediction]]]) -> None:
    """Print one JSON array, a batch at a time."""
    prefix = "["
    for batch, predictions in results:
        for prediction, file in zip(predictions, batch.file_names, strict=False):
            prediction["file"] = file
        print(prefix, format_json(predictions)[1:-1], sep="", end="", flush=True)
        prefix = ", "
    print("[]" if prefix == "[" else "]")


def _write_copy(
    results: Iterable[tuple[RecordBatch, list[Prediction]]], path: str, topn: int, explain: bool
) -> None:
    """Write the input's rows with the predictions in additional columns."""
    ranks = ["", *(f"_{rank}" for rank in range(2, topn + 1))]
    added_columns = [name + rank for rank in ranks for name in ("predicted_label", "probability")]
    extended_batches = (
        (batch.columns, batch.rows, list(map(_format_cells, predictions)))
        for batch, predictions in results
    )
    row_count = write_table(
        path, iter_extended_rows(extended_batches, added_columns + ["explanation"] * explain)
    )
    logging.getLogger(__name__).info(f"Wrote {format_count(row_count, 'row')} to {path}.")
