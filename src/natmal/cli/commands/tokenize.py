"""`natmal tokenize`: print a line of tokens for each line or row of the input."""

import argparse
import logging
import sys
from pathlib import Path

import numpy as np

from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.output import escape_control_characters
from natmal.text.config import CorpusParameters

_IDS_PER_BLOCK = 1 << 16

_logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.epilog = "Rare words are printed too, unless you pass --min-count."
    parser.add_argument(
        "corpus", nargs="+", type=Path, help="files, directories or archives; - is standard input"
    )
    add_parameter_flags(parser, CorpusParameters)


def run(args: argparse.Namespace) -> None:
    """Tokenize the corpus and write its tokens to standard output."""
    parameters = CorpusParameters(**get_parameter_values(args, CorpusParameters))
    from natmal.text.corpus import Corpus

    corpus = Corpus.read(args.corpus, parameters, keep_rare_words=args.min_count is None)
    words = list(map(escape_control_characters, corpus.vocabulary.words))
    # Row 0 has each word at the start of a line, row 1 after another word. The id -1 is a newline.
    strings = np.array([[*words, "\n"], [*(f" {word}" for word in words), "\n"]], object)
    for start in range(0, len(corpus.ids), _IDS_PER_BLOCK):
        ids = corpus.ids[start : start + _IDS_PER_BLOCK]
        # In the first block, index -1 is the newline that ends the corpus.
        follows_word = np.append(corpus.ids[start - 1], ids[:-1]) >= 0
        sys.stdout.write("".join(strings[follows_word.astype(int), ids].tolist()))
    sys.stdout.flush()
    _logger.info(corpus.format_summary())
