"""`natmal classify test`: evaluate a model on labeled texts."""

import argparse
from pathlib import Path

import numpy as np

from natmal.classification.classifier import Classifier
from natmal.classification.metrics import Report
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.commands.classify.train import DATA_HELP
from natmal.cli.output import print_json, print_table
from natmal.datasets.labeled_text.layout import LabeledTextParameters
from natmal.parameters import RuntimeParameters

_MAX_MATRIX_CLASS_COUNT = 20


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a file from `classify train`")
    parser.add_argument("data", metavar="DATA", nargs="+", type=Path, help=DATA_HELP)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_parameter_flags(parser, LabeledTextParameters)
    add_parameter_flags(parser, RuntimeParameters)


def run(args: argparse.Namespace) -> None:
    table_parameters = LabeledTextParameters(**get_parameter_values(args, LabeledTextParameters))
    runtime = RuntimeParameters(**get_parameter_values(args, RuntimeParameters))
    report = (
        Classifier.load(args.model)
        .set_params(**vars(table_parameters), **vars(runtime))
        .test(args.data)
    )
    if args.json:
        print_json(report.to_dict())
        return
    totals = [["Accuracy", f"{report.accuracy:.2%}"], ["Macro F1", f"{report.macro_f1:.2%}"]]
    print_table([*totals, ["Rows", f"{report.rows:,}"]], "<>")
    print()
    rows = [
        [
            str(metrics["label"]),
            *(f"{metrics[key]:.1%}" for key in ("precision", "recall", "f1")),
            f"{metrics['rows']:,}",
        ]
        for metrics in report.classes
    ]
    print_table([["Label", "Precision", "Recall", "F1", "Rows"], *rows], "<>>>>")
    print()
    if report.class_count <= _MAX_MATRIX_CLASS_COUNT:
        _print_matrix(report)
    else:
        _print_errors(report)


def _print_matrix(report: Report) -> None:
    names = list(map(str, report.labels))
    counts = zip(names, report.confusion.tolist(), strict=True)
    rows = [[name, *(f"{count:,}" for count in row)] for name, row in counts if any(row)]
    print_table(
        [["Label \\ prediction", *names[: report.class_count]], *rows],
        "<" + ">" * report.class_count,
    )


def _print_errors(report: Report) -> None:
    """List the off-diagonal cells of a confusion matrix that is too wide for a terminal."""
    errors = [
        (row, column) for row, column in np.argwhere(report.confusion).tolist() if row != column
    ]
    errors.sort(key=lambda cell: -report.confusion[cell])
    labels = list(map(str, report.labels))
    rows = [
        [labels[row], labels[column], f"{report.confusion[row, column]:,}"]
        for row, column in errors
    ]
    print_table([["Label", "Prediction", "Rows"], *rows], "<<>")
