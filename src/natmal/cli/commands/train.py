"""`natmal train`: from text to a file of vectors."""

import argparse
import logging
import sys
import time
from contextlib import redirect_stdout
from dataclasses import fields
from pathlib import Path

from natmal.cli.arguments import add_variant_flags, get_parameter_values
from natmal.cli.output import print_json
from natmal.cli.vector_io import add_output_flags, check_output, save_vectors
from natmal.embeddings.base import EmbeddingModel
from natmal.embeddings.fasttext import FastText
from natmal.embeddings.glove import GloVe
from natmal.embeddings.lsa import LSA
from natmal.embeddings.ppmi import PPMI
from natmal.embeddings.training.checkpoint import ignore_full_disk
from natmal.embeddings.training.config import infer_method
from natmal.embeddings.word2vec import Word2Vec
from natmal.errors import SettingError
from natmal.io.files import create_directory
from natmal.io.inputs import list_input_files
from natmal.parameters import create_choice_constraint, format_parameter_name
from natmal.vectors.formats.registry import resolve_output_format
from natmal.vectors.vectors import Vectors

logger = logging.getLogger(__name__)

METHODS: dict[str, type[EmbeddingModel]] = {
    "skipgram": Word2Vec,
    "cbow": Word2Vec,
    "fasttext": FastText,
    "glove": GloVe,
    "lsa": LSA,
    "ppmi": PPMI,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus", nargs="+", type=Path, help="files, directories or archives; - is standard input"
    )
    add_output_flags(parser)
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    help_text = f"{', '.join(METHODS)} (default: {Word2Vec.method}, or that of --init)"
    parser.add_argument("--method", help=help_text)
    add_variant_flags(parser, METHODS, excluded_names={"method"})


def run(args: argparse.Namespace) -> None:
    start_time = time.perf_counter()
    format = resolve_output_format(args.output, args.format)
    # Only natmal's format stores everything that `init` may hold, so only it may overwrite `init`.
    protected_init = None if format == "safetensors" else args.init
    other_inputs = filter(None, [args.stop_words, args.user_dictionary, protected_init])
    inputs = [*list_input_files(args.corpus), *other_inputs]
    if args.checkpoint:
        with ignore_full_disk():
            create_directory(args.checkpoint)  # The output may be inside it.
    check_output(args, inputs)
    model = _create_model(args)
    with redirect_stdout(sys.stderr):  # Ray prints its error notices to standard output.
        vectors = model.fit(args.corpus, output_format=format).vectors
    save_vectors(vectors, args)
    seconds = time.perf_counter() - start_time
    logger.info(f"Finished in {seconds:.1f} s.")
    if args.json:
        sizes = {"words": len(vectors), "tokens": model.token_count}
        print_json(sizes | {"seconds": round(seconds, 3), "loss": model.losses})


def _create_model(args: argparse.Namespace) -> EmbeddingModel:
    if args.init and not args.method:
        args.init = Vectors.load(args.init)
        args.method = infer_method(args.init)
    args.method = args.method or Word2Vec.method
    create_choice_constraint(*METHODS).check("method", args.method)
    model_class = METHODS[args.method]
    valid_names = {field.name for field in fields(model_class)} | {"method"}
    for other_class in METHODS.values():
        if invalid_names := get_parameter_values(args, other_class).keys() - valid_names:
            flag = format_parameter_name(min(invalid_names))
            raise SettingError(f"{flag} does not apply to --method {args.method}.")
    return model_class(**get_parameter_values(args, model_class))
