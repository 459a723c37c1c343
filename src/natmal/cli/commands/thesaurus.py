"""`natmal thesaurus`: the senses of a word in WordNet, and its neighbors in a model."""

from __future__ import annotations

import argparse
import logging
import shutil
import textwrap
from itertools import zip_longest
from typing import TYPE_CHECKING

from natmal.cli.output import escape_control_characters, print_json, print_table
from natmal.lexicon.thesaurus import POS_TAGS, Sense, Thesaurus, create_unknown_word_error
from natmal.parameters import create_integer_constraint

if TYPE_CHECKING:
    from natmal.vectors.vectors import Neighbors, Vectors

logger = logging.getLogger(__name__)

_RELATION_LABELS = {
    "synonyms": "synonym",
    "antonyms": "antonym",
    "similar": "similar",
    "hypernyms": "broader",
    "hyponyms": "narrower",
    "meronyms": "part",
    "holonyms": "whole",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Add the command's arguments to `parser`."""
    parser.add_argument("word", metavar="WORD", help='such as geese, "ice cream" or dog.n.01')
    parser.add_argument("--pos", help=f"only senses of one part of speech: {', '.join(POS_TAGS)}")
    parser.add_argument("--compare", metavar="WORD", help="print the path similarity to this word")
    parser.add_argument(
        "--vectors", metavar="MODEL", help="also print cosines and neighbors from these vectors"
    )
    parser.add_argument(
        "-k", "--topn", metavar="N", type=int, default=10, help="words in each list (default: 10)"
    )
    parser.add_argument(
        "--wordnet-dir", help="directory or zip of a WordNet database (default: the installed one)"
    )
    parser.add_argument("--json", action="store_true", help="print JSON, with complete lists")


def run(args: argparse.Namespace) -> None:
    """Print the senses of a word, or its similarity to another word."""
    create_integer_constraint(1).check("topn", args.topn)
    vectors = None
    if args.vectors:
        from natmal.vectors.vectors import Vectors

        vectors = Vectors.load(args.vectors)
    thesaurus = Thesaurus(args.wordnet_dir)
    if args.compare is not None:
        _print_similarity(thesaurus, vectors, args)
        return
    senses = thesaurus.senses(args.word, args.pos)
    if not senses:
        raise create_unknown_word_error(args.word, args.pos)
    query = None if vectors is None else _resolve_query(vectors, args.word, senses)
    neighbors = vectors.most_similar(query, topn=args.topn) if vectors and query else []
    if args.json:
        print_json(
            [_serialize_sense(sense, neighbors if args.vectors else None) for sense in senses]
        )
        return
    for index, sense in enumerate(senses):
        print(end="\n" if index else "")
        _print_sense(sense, args.topn)
    if vectors and query:
        print()
        _print_comparison_table(senses, vectors, query, neighbors, args.topn)


def _print_similarity(
    thesaurus: Thesaurus, vectors: Vectors | None, args: argparse.Namespace
) -> None:
    scores = {"path_similarity": thesaurus.path_similarity(args.word, args.compare, args.pos)}
    if vectors is not None:
        first, second = (
            _resolve_query(vectors, word, thesaurus.senses(word))
            for word in (args.word, args.compare)
        )
        scores["cosine"] = vectors.similarity(first, second) if first and second else None
    if args.json:
        print_json(scores)
    else:
        cells = ["none" if score is None else f"{score:.4f}" for score in scores.values()]
        print_table(zip(["Path similarity", "Cosine"], cells, strict=False), "<>")


def _resolve_query(vectors: Vectors, word: str, senses: list[Sense]) -> str | None:
    """Return the first of `word`, its lowercase form and its lemmas that has a vector."""
    forms = [word, word.lower(), *(sense.lemma for sense in senses)]
    key = next(filter(None, (_find_key(vectors, form) for form in forms)), None)
    if key is None and vectors.subwords and vectors.compose([word]).any():
        return word
    if key is None:
        logger.info(f"The model has no vector for {word!r}.")
    return key


def _find_key(vectors: Vectors, word: str) -> str | None:
    """Return the vocabulary key of `word`. A zero vector has no cosine, so it counts as missing."""
    rows = vectors.indices([word, word.replace(" ", "_")])
    return next(
        (vectors.words[row] for row in rows if row >= 0 and vectors.matrix[row].any()), None
    )


def _label_related_words(senses: list[Sense]) -> dict[str, str]:
    """Map each related word to the label of its first relation in `_RELATION_LABELS`."""
    labels: dict[str, str] = {}
    for field, label in _RELATION_LABELS.items():
        for word in (word for sense in senses for word in getattr(sense, field)):
            labels.setdefault(word, label)
    return labels


def _label_neighbors(
    neighbors: Neighbors, senses: list[Sense]
) -> list[tuple[str, float, str | None]]:
    labels = {word.lower(): label for word, label in reversed(_label_related_words(senses).items())}
    return [(word, score, labels.get(word.lower().replace("_", " "))) for word, score in neighbors]


def _serialize_sense(sense: Sense, neighbors: Neighbors | None) -> dict[str, object]:
    record: dict[str, object] = {
        "name": sense.name,
        "lemma": sense.lemma,
        "pos": sense.pos,
        "definition": sense.definition,
        "examples": sense.examples,
        "synonyms": sense.synonyms,
        "antonyms": sense.antonyms,
        "similar": sense.similar,
        "hypernyms": sense.hypernyms,
        "hyponyms": sense.hyponyms,
        "meronyms": sense.meronyms,
        "holonyms": sense.holonyms,
    }
    if neighbors is not None:
        record["neighbours"] = [
            {"word": word, "score": score, "relation": label}
            for word, score, label in _label_neighbors(neighbors, [sense])
        ]
    return record


def _print_sense(sense: Sense, max_word_count: int) -> None:
    _print_wrapped("", f"{sense.lemma} ({sense.pos}, {sense.name}): {sense.definition}")
    for example in sense.examples[:2]:
        _print_wrapped("  example   ", f'"{example}"')
    for field, label in _RELATION_LABELS.items():
        if words := getattr(sense, field):
            omitted_count = len(words) - max_word_count
            suffix = f" and {omitted_count:,} more" if omitted_count > 0 else ""
            _print_wrapped(f"  {label:<10}", ", ".join(words[:max_word_count]) + suffix)


def _print_wrapped(prefix: str, text: str) -> None:
    width = min(max(shutil.get_terminal_size((100, 0)).columns, 40), 100)
    indent = " " * (len(prefix) or 2)
    escaped_text = escape_control_characters(text)
    print(textwrap.fill(escaped_text, width, initial_indent=prefix, subsequent_indent=indent))


def _print_comparison_table(
    senses: list[Sense], vectors: Vectors, query: str, neighbors: Neighbors, max_row_count: int
) -> None:
    """Print WordNet's related words with their cosines, next to the model's nearest neighbors."""
    rows_by_label: dict[str, list[list[str]]] = {}
    for word, label in _label_related_words(senses).items():
        key = _find_key(vectors, word)
        if key and key != query and len(rows_by_label.setdefault(label, [])) < max_row_count:
            rows_by_label[label].append([word, f"{vectors.similarity(query, key):.4f}", label])
    # Select round-robin over the relations, so that forty synonyms do not displace one antonym.
    interleaved_rows = [row for rows in zip_longest(*rows_by_label.values()) for row in rows if row]
    selected_rows = interleaved_rows[:max_row_count]
    wordnet_rows = [row for rows in rows_by_label.values() for row in rows if row in selected_rows]
    neighbor_rows = [
        [word, f"{score:.4f}", label or ""]
        for word, score, label in _label_neighbors(neighbors, senses)
    ]
    header = ["WordNet", "Cosine", "", "", f"Nearest to {query}", "Cosine", ""]
    row_pairs = zip_longest(wordnet_rows, neighbor_rows, fillvalue=[""] * 3)
    print_table([header, *([*left, "", *right] for left, right in row_pairs)], "<><<<><")
