"""`natmal autoencoder interpolate`: interpolate in latent space and in input space."""

import argparse

import numpy as np

from natmal.autoencoder.autoencoder import DEFAULT_INTERPOLATION_STEP_COUNT
from natmal.cli.commands.autoencoder import common


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_output_argument(parser)
    help_text = "two samples, by file name, id or index from 0 (default: the first and the last)"
    parser.add_argument("--between", metavar="KEY", nargs=2, help=help_text)
    help_text = f"samples per path, with endpoints (default: {DEFAULT_INTERPOLATION_STEP_COUNT})"
    parser.add_argument(
        "--steps", metavar="N", type=int, default=DEFAULT_INTERPOLATION_STEP_COUNT, help=help_text
    )
    common.add_model_arguments(parser, reads_data=True)


def run(args: argparse.Namespace) -> None:
    inputs = [args.model, *common.list_data_files(args)]
    model = common.load_model(args)
    common.check_sample_output(model, args.output, inputs)
    paths = model.interpolate(args.data, args.labels, between=args.between, steps=args.steps)
    text_column = "path", ["codes"] * args.steps + ["blend"] * args.steps
    common.write_samples(model, args.output, np.concatenate(paths), args.steps, text_column)
