"""`natmal plot`: plot words, pairs, similarities, losses or a confusion matrix."""

from __future__ import annotations

import argparse
import logging
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from natmal.cli import vector_io
from natmal.cli.arguments import add_variant_flags, get_parameter_values
from natmal.datasets.labeled_text.layout import LabeledTextParameters
from natmal.datasets.word_pairs import read_pairs
from natmal.errors import InputError, SettingError
from natmal.io import files
from natmal.io.container import read_kind, read_metadata, translate_parse_errors
from natmal.io.tabular.parameters import TableParameters
from natmal.parameters import Parameters
from natmal.vectors.vectors import Vectors
from natmal.visualization import plots
from natmal.visualization.config import (
    ConfusionPlotParameters,
    SimilarityPlotParameters,
    WordPlotParameters,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

logger = logging.getLogger(__name__)

_EXAMPLES = """examples:
  natmal plot wiki.safetensors king guitar paris -o neighbors.png
  natmal plot wiki.safetensors --commonest 300 -o map.svg
  natmal plot wiki.safetensors man woman king queen --kind pairs -o pairs.png
  natmal plot wiki.safetensors cat dog paris --kind similarity -o cosines.png
  natmal plot wiki.safetensors --kind loss -o loss.png
  natmal plot classifier.safetensors test.tsv -o confusion.png"""


@dataclass(kw_only=True, eq=False)
class _ConfusionCommandParameters(LabeledTextParameters, ConfusionPlotParameters):
    """The parameters of a confusion plot, including those that read its test files."""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog, parser.formatter_class = _EXAMPLES, argparse.RawDescriptionHelpFormatter
    parser.add_argument("model", metavar="MODEL", help="vectors, a classifier or an autoencoder")
    parser.add_argument(
        "words",
        metavar="WORD",
        nargs="*",
        help="words to plot. [pairs] two per pair. [loss] more models. [confusion] labeled files",
    )
    parser.add_argument("-o", "--output", metavar="OUT", required=True, help="a .png or .svg file")
    parser.add_argument("--kind", choices=_KINDS, help="the kind of plot (default: inferred)")
    parser.add_argument("--title", help='the title, or "" for none')
    parser.add_argument("--groups", metavar="FILE", help="[words] a table of words and groups")
    parser.add_argument("--pairs", metavar="FILE", help="[pairs] two words on each line")
    variants = {name: kind.parameter_class for name, kind in _KINDS.items()}
    add_variant_flags(parser, variants, ["encoding"])
    parser.add_argument("-k", dest="topn", metavar="N", type=int, help="short for --topn")
    parser.add_argument("--limit", metavar="N", type=int, help="read only the first N words")
    parser.add_argument(
        "--encoding", help="encoding of third-party vectors (default: utf-8) or of labeled files"
    )


def run(args: argparse.Namespace) -> None:
    image_format = Path(args.output).suffix.lower()[1:]
    if image_format not in ("png", "svg"):
        raise SettingError(f"The output path {args.output} must end in .png or .svg.")
    kind_name = args.kind or _infer_kind(args)
    kind = _KINDS[kind_name]
    all_flags = {flag for other_kind in _KINDS.values() for flag in other_kind.flags}
    for flag in sorted(all_flags - kind.flags):
        if getattr(args, flag) is not None:
            raise SettingError(f"--{flag.replace('_', '-')} does not apply to --kind {kind_name}.")
    parameters = get_parameter_values(args, kind.parameter_class)
    kind.parameter_class(**parameters)
    inputs = [args.model, args.groups, args.pairs, *(args.words if kind.takes_files else ())]
    files.check_output(args.output, filter(None, inputs))
    import_module("natmal.visualization.rendering")  # Reports a missing extra before loading data.
    _save_figure(kind.create_figure(args, parameters), args.output, image_format)
    logger.info(f"Wrote {args.output}.")


def _infer_kind(args: argparse.Namespace) -> str:
    model_kind = read_kind(args.model)
    if model_kind in ("", "vectors"):
        return "pairs" if args.pairs else "words"
    return "confusion" if model_kind == "classifier" and args.words else "loss"


def _save_figure(figure: Figure, path: str, image_format: str) -> None:
    from matplotlib import rc_context

    # Omitting the date and fixing the hash salt make the file reproducible.
    with rc_context({"svg.hashsalt": "natmal"}), files.open_output(path) as file:
        figure.savefig(file, format=image_format, metadata={"Date": None})


def _load_vectors(path: str, args: argparse.Namespace) -> Vectors:
    return Vectors.load(path, args.limit, encoding=args.encoding or "utf-8")


def _create_words_figure(args: argparse.Namespace, parameters: dict[str, Any]) -> Figure:
    vectors = _load_vectors(args.model, args)
    vector_io.log_oov_words(vectors, args.words)
    parameters.pop("encoding", None)  # --encoding applies to the vectors, not to --groups
    return plots.plot_words(vectors, args.words, groups=args.groups, title=args.title, **parameters)


def _create_pairs_figure(args: argparse.Namespace, _: dict[str, Any]) -> Figure:
    if len(args.words) % 2 or not (args.words or args.pairs):
        raise SettingError(
            f"Got {len(args.words)} words, but --kind pairs needs two per pair, as in "
            "'man woman king queen', or --pairs FILE."
        )
    pairs = list(zip(args.words[::2], args.words[1::2], strict=True))
    vectors = _load_vectors(args.model, args)
    if args.pairs:
        parameters = TableParameters(**vector_io.get_table_parameters(args))
        pairs += read_pairs(args.pairs, "pairs", vectors.key_to_index, parameters)
    vector_io.log_oov_words(vectors, dict.fromkeys(word for pair in pairs for word in pair))
    return plots.plot_pairs(vectors, pairs, title=args.title)


def _create_similarity_figure(args: argparse.Namespace, parameters: dict[str, Any]) -> Figure:
    vectors = _load_vectors(args.model, args)
    vector_io.log_oov_words(vectors, args.words)
    return plots.plot_similarity(vectors, args.words, title=args.title, **parameters)


def _create_loss_figure(args: argparse.Namespace, _: dict[str, Any]) -> Figure:
    paths = [args.model, *args.words]
    stems = [Path(path).stem if args.words else "" for path in paths]
    names = stems if len(set(stems)) == len(paths) else paths
    losses = {name: _read_losses(path, args) for name, path in zip(names, paths, strict=True)}
    return plots.plot_loss(losses, title=args.title)


def _read_losses(path: str, args: argparse.Namespace) -> Any:
    """Return an input for `plot_loss`. Reading a network's metadata does not require PyTorch."""
    kind, metadata = read_metadata(path)
    if kind in ("", "vectors"):
        return _load_vectors(path, args)
    if "history" not in metadata:
        raise InputError(
            f"{path} was not trained in epochs, so it has no losses. "
            "For a confusion matrix, pass a labeled file after it."
        )
    with translate_parse_errors(path):
        history = metadata["history"]
        if validation_losses := history["validation_losses"]:
            return {"training": history["losses"], "validation": validation_losses}
        return history["losses"]


def _create_confusion_figure(args: argparse.Namespace, _: dict[str, Any]) -> Figure:
    from natmal.classification.classifier import Classifier

    if not args.words:
        raise SettingError("Pass a labeled file after the classifier, as for `classify test`.")
    layout = LabeledTextParameters(**get_parameter_values(args, LabeledTextParameters))
    report = Classifier.load(args.model).set_params(**vars(layout)).test([*map(Path, args.words)])
    return plots.plot_confusion(
        report, title=args.title, **get_parameter_values(args, ConfusionPlotParameters)
    )


@dataclass(frozen=True)
class _PlotKind:
    """A value of --kind. With `takes_files`, the WORD arguments are input paths."""

    create_figure: Callable[[argparse.Namespace, dict[str, Any]], Figure]
    parameter_class: type[Parameters] = Parameters
    extra_flags: tuple[str, ...] = ()
    takes_files: bool = False

    @property
    def flags(self) -> set[str]:
        return {
            "encoding",
            *self.extra_flags,
            *(field.name for field in fields(self.parameter_class)),
        }


_KINDS = {
    "words": _PlotKind(_create_words_figure, WordPlotParameters, ("limit", "groups")),
    "pairs": _PlotKind(_create_pairs_figure, TableParameters, ("limit", "pairs")),
    "similarity": _PlotKind(_create_similarity_figure, SimilarityPlotParameters, ("limit",)),
    "loss": _PlotKind(_create_loss_figure, takes_files=True),
    "confusion": _PlotKind(_create_confusion_figure, _ConfusionCommandParameters, takes_files=True),
}
