"""`natmal demo`: train, then show what the vectors have learned and write a map of them."""

import argparse
import itertools
from collections.abc import Sequence
from pathlib import Path

from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.cli.commands import explore
from natmal.cli.output import escape_control_characters, print_message
from natmal.datasets.demo_corpus import iter_paragraphs
from natmal.embeddings.word2vec import Word2Vec
from natmal.errors import OutputError
from natmal.io import files
from natmal.text.config import CorpusParameters
from natmal.vectors.vectors import Vectors
from natmal.visualization.explorer.page import ExploreParameters

_DEFAULT_OUTPUT = "natmal-demo.html"
_EXAMPLE_COUNT = 4
_SEARCHED_WORD_COUNT = 3000  # Frequent words are easy for a reader to judge.
_MAPPED_WORD_COUNT = 5000
_SAMPLE_WORDS = ["matrix", "file", "error", "gaussian"]
_SAMPLE_ANALOGIES = ["rows row column", "maximum max min", "reading read write", "files file array"]
_GENERAL_ANALOGIES = [
    "king man woman",
    "paris france germany",
    "bigger big small",
    "years year day",
    "서울 한국 일본",
    "아버지 남자 여자",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "corpus", nargs="*", type=Path, help="your own text (default: Python's docstrings)"
    )
    parser.add_argument(
        "-o", "--output", metavar="OUT", help=f"the map (default: {_DEFAULT_OUTPUT})"
    )
    add_parameter_flags(parser, CorpusParameters)


def run(args: argparse.Namespace) -> None:
    if args.output:
        explore.check_output(args.output, args.corpus)
    model = Word2Vec(seed=1, **get_parameter_values(args, CorpusParameters))
    if args.corpus:
        vectors = model.fit(args.corpus).vectors
        words = _select_content_words(vectors)
        analogies = _filter_known_analogies(vectors, _GENERAL_ANALOGIES) or _create_analogies(
            vectors, words
        )
    else:
        print_message("Training on the docstrings of the standard library, NumPy and SciPy.")
        vectors = model.fit(iter_paragraphs()).vectors
        words = [word for word in _SAMPLE_WORDS if word in vectors]
        analogies = _filter_known_analogies(vectors, _SAMPLE_ANALOGIES)

    searched_count = min(len(vectors), _SEARCHED_WORD_COUNT)
    print(f"\nNeighbors, among the {searched_count:,} most frequent words")
    for word, neighbors in zip(
        words, vectors.nearest(words, topn=6, restrict_vocab=searched_count), strict=True
    ):
        print(escape_control_characters(f"  {word}: {', '.join(other for other, _ in neighbors)}"))
    print("\nAnalogies")
    for a, b, c in analogies[:_EXAMPLE_COUNT]:
        for answer, score in vectors.most_similar(
            [a, c], [b], topn=1, restrict_vocab=searched_count
        ):
            print(escape_control_characters(f"  {a} - {b} + {c} = {answer} ({score:.2f})"))
    print_message("\nTo keep vectors of your own text: natmal train FILE -o vectors.safetensors")
    _write_map(vectors, args)


def _write_map(vectors: Vectors, args: argparse.Namespace) -> None:
    path = args.output or _DEFAULT_OUTPUT
    try:
        files.check_output(path, args.corpus)
    except OutputError as error:  # The demo is useful in a read-only directory too.
        print_message(f"No map was written. {error} Choose another path with -o.")
        return
    title = ", ".join(source.name for source in args.corpus) or "Python's docstrings"
    explore.write_page(vectors, path, ExploreParameters(limit=_MAPPED_WORD_COUNT, title=title))


def _select_content_words(vectors: Vectors) -> Sequence[str]:
    """Select frequent words, but skip the most frequent, which are mostly function words."""
    stride = max(1, min(100, len(vectors) // 20))
    return vectors.words[stride::stride][:_EXAMPLE_COUNT]


def _filter_known_analogies(vectors: Vectors, analogies: list[str]) -> list[list[str]]:
    return [words for words in map(str.split, analogies) if all(word in vectors for word in words)]


def _create_analogies(vectors: Vectors, words: Sequence[str]) -> list[list[str]]:
    """For any corpus: apply the offset from each word to its neighbor to the next word."""
    pairs = itertools.pairwise(words)
    return [[vectors.most_similar(word, topn=1)[0][0], word, other] for word, other in pairs]
