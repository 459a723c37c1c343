"""`natmal autoencoder encode`: write each sample's latent vector, to search and to plot."""

import argparse

from natmal.cli import vector_io
from natmal.cli.commands.autoencoder import common
from natmal.errors import InputError
from natmal.io.files import check_distinct_paths, check_output
from natmal.io.tabular.writer import get_output_delimiter, write_table
from natmal.parameters import format_parameter_name


def add_arguments(parser: argparse.ArgumentParser) -> None:
    vector_io.add_output_flags(parser)
    help_text = (
        "also write the samples' labels to this .csv or .tsv file, for `natmal plot --groups`"
    )
    parser.add_argument("--write-groups", metavar="FILE", help=help_text)
    common.add_model_arguments(parser, reads_data=True)


def run(args: argparse.Namespace) -> None:
    inputs = [args.model, *common.list_data_files(args)]
    vector_io.check_output(args, inputs)
    if args.write_groups:
        check_output(args.write_groups, inputs)
        get_output_delimiter(args.write_groups)
        check_distinct_paths({"--output": args.output, "--write-groups": args.write_groups})
    latents, labels = common.load_model(args).encode_with_labels(args.data, args.labels)
    if args.write_groups and labels is None:
        raise InputError(
            f"Found no labels for --write-groups. Pass {format_parameter_name('labels')}."
        )
    vector_io.save_vectors(latents, args)  # first, since a format may reject some keys
    if args.write_groups and labels:
        write_table(
            args.write_groups, [("word", "group"), *zip(latents.words, labels, strict=True)]
        )
