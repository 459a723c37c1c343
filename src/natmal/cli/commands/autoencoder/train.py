"""`natmal autoencoder train`: train a model on images or numeric rows."""

import argparse
import logging
import time

from natmal.autoencoder.autoencoder import Autoencoder
from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.commands.autoencoder import common
from natmal.cli.output import print_json
from natmal.io.files import check_output

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    common.add_data_arguments(parser)
    parser.add_argument(
        "-o", "--output", metavar="MODEL", required=True, help="the .safetensors file to write"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_parameter_flags(parser, Autoencoder)


def run(args: argparse.Namespace) -> None:
    start_time = time.perf_counter()
    model = Autoencoder(**get_parameter_values(args, Autoencoder))
    model.validate_parameters()
    check_output(args.output, common.list_data_files(args))
    model.fit(args.data, args.labels).save(args.output)
    seconds = time.perf_counter() - start_time
    logger.info(f"Wrote {args.output} in {seconds:.1f} s.")
    if args.json:
        print_json(
            {
                "items": model.fitted.sample_count,
                "shape": model.fitted.preprocessor.shape,
                "dim": model.fitted.settings["dim"],
                "classes": model.classes,
                "seconds": round(seconds, 3),
                "loss": model.losses,
                "validation_loss": model.validation_losses,
                "variance_kept": model.fitted.variance_kept,
            }
        )
