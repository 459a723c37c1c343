"""Splitting of text chunks into lines."""

from collections.abc import Iterable, Iterator
from itertools import chain

from natmal.errors import InputError

MAX_ROW_CHARACTERS = 100_000_000


def iter_lines(name: str, chunks: Iterable[str]) -> Iterator[str]:
    """Yield the lines of a text that ends in a newline, without their newlines."""
    return chain.from_iterable(iter_line_batches(name, chunks))


def iter_line_batches(name: str, chunks: Iterable[str]) -> Iterator[list[str]]:
    """Yield the lines that each chunk completes."""
    fragments: list[str] = []
    for chunk in chunks:
        *lines, tail = chunk.split("\n")
        if lines:
            lines[0], fragments = "".join([*fragments, lines[0]]), []
            yield lines
        fragments.append(tail)
        if sum(map(len, fragments)) > MAX_ROW_CHARACTERS:
            raise InputError(f"{name} has a row of over {MAX_ROW_CHARACTERS:,} characters.")
