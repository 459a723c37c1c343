"""`natmal autoencoder sample`: generate samples, at random or on a latent grid."""

import argparse
import logging

from natmal.autoencoder.autoencoder import (
    DEFAULT_GRID_STEP_COUNT,
    DEFAULT_SAMPLE_COUNT,
    DEFAULT_SAMPLE_SEED,
    Autoencoder,
)
from natmal.cli.commands.autoencoder import common
from natmal.errors import SettingError
from natmal.parameters import create_integer_constraint

_DEFAULT_COUNT_PER_CLASS = 10

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_output_argument(parser)
    help_text = (
        f"number of samples (default: {DEFAULT_SAMPLE_COUNT}), "
        f"or per class if there are several (default: {_DEFAULT_COUNT_PER_CLASS})"
    )
    parser.add_argument("-n", "--count", metavar="N", type=int, help=help_text)
    help_text = "for a cvae: a class to generate; may be repeated (default: every class)"
    parser.add_argument("--label", action="append", help=help_text)
    help_text = "decode a grid over the first two principal axes of the latent space"
    parser.add_argument("--grid", action="store_true", help=help_text)
    help_text = f"samples per side of the grid (default: {DEFAULT_GRID_STEP_COUNT})"
    parser.add_argument("--steps", metavar="N", type=int, help=help_text)
    help_text = f"the random seed (default: {DEFAULT_SAMPLE_SEED})"
    parser.add_argument("--seed", type=int, default=DEFAULT_SAMPLE_SEED, help=help_text)
    common.add_model_arguments(parser, reads_data=False)


def run(args: argparse.Namespace) -> None:
    if (args.count if args.grid else args.steps) is not None:
        raise SettingError("--steps requires --grid, and --count conflicts with it.")
    model = common.load_model(args)
    common.check_sample_output(model, args.output, [args.model])
    (_write_grid if args.grid else _write_random_samples)(model, args)


def _write_grid(model: Autoencoder, args: argparse.Namespace) -> None:
    steps = DEFAULT_GRID_STEP_COUNT if args.steps is None else args.steps
    common.write_samples(model, args.output, model.grid(steps, args.label), steps, None)


def _write_random_samples(model: Autoencoder, args: argparse.Namespace) -> None:
    classes = args.label or model.classes
    is_multiclass = len(classes) > 1
    count = (
        (_DEFAULT_COUNT_PER_CLASS if is_multiclass else DEFAULT_SAMPLE_COUNT)
        if args.count is None
        else args.count
    )
    create_integer_constraint(1, model.fitted.max_output_count // (len(classes) or 1)).check(
        "count", count
    )
    labels = [label for label in classes for _ in range(count)]
    samples = model.sample(len(labels) or count, labels or None, seed=args.seed)
    text_column = (
        (model.fitted.preprocessor.layout.roles.get("label") or "label", labels) if labels else None
    )
    if is_multiclass:
        logger.info(f"Generated {count:,} samples per class, in the order {', '.join(classes)}.")
    common.write_samples(model, args.output, samples, count if is_multiclass else None, text_column)
