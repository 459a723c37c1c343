"""Texts in memory, one for each row of a result."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise, starmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from natmal.errors import InputError
from natmal.io.lines import iter_lines
from natmal.text.config import CorpusParameters
from natmal.text.corpus_reader import CorpusReader
from natmal.text.validation import convert_to_text, convert_to_tokens, is_token_list
from natmal.utils.values import convert_to_list, is_data_frame, is_missing

_BLOCK_CHARACTERS = 1 << 17


@dataclass(frozen=True)
class TextBatch:
    """`items` are all strings or all token lists. Unlike a corpus, they can be read repeatedly."""

    items: list[Any]
    has_tokens: bool = False

    @classmethod
    def from_source(cls, source: Any, parameters: CorpusParameters | None = None) -> TextBatch:
        """Create a batch from texts or token lists, or from the lines or rows of a corpus."""
        if isinstance(source, TextBatch):
            return source
        if isinstance(source, str | bytes):
            raise InputError("Pass a list of texts, not one string: [text].")
        if isinstance(source, np.ndarray) and source.shape[1:] == (1,):
            source = source[:, 0]
        if not is_token_list(source) or is_data_frame(source):
            return cls._read_corpus(source, parameters)
        items = convert_to_list(source)
        if set(map(type, items)) <= {str}:
            return cls(items)
        first_item = next((item for item in items if not is_missing(item)), "")
        if isinstance(first_item, os.PathLike | dict):
            return cls._read_corpus(items, parameters)
        if is_token_list(first_item):
            return cls(list(map(convert_to_tokens, items)), has_tokens=True)
        return cls(list(map(convert_to_text, items)))

    @classmethod
    def _read_corpus(cls, corpus: Any, parameters: CorpusParameters | None) -> TextBatch:
        reader = CorpusReader(corpus, parameters or CorpusParameters())
        if reader.has_tokens:
            return cls(list(reader.iter_token_lists()), has_tokens=True)
        return cls(list(iter_lines(reader.name, reader.iter_blocks())))

    def __len__(self) -> int:
        return len(self.items)

    def iter_token_lists(self) -> Iterator[list[str]]:
        return iter(self.items)

    @cached_property
    def lines(self) -> list[str]:
        """The texts as strings. Token lists are joined by spaces."""
        return list(map(" ".join, self.items)) if self.has_tokens else self.items

    @cached_property
    def lengths(self) -> NDArray[np.int64]:
        """The length of each text in characters, plus 1 for its newline."""
        return np.fromiter(map(len, self.lines), np.int64, len(self)) + 1

    @property
    def is_large(self) -> bool:
        """Whether the texts are long enough to amortize the start of a second thread."""
        return bool(self.lengths.sum() > _BLOCK_CHARACTERS // 2)

    def iter_slices(self, character_count: int) -> Iterator[slice]:
        """Return slices of consecutive texts, each with about `character_count` characters."""
        if len(self) == 1:
            return iter([slice(0, 1)])
        starts = np.flatnonzero(np.diff(np.cumsum(self.lengths) // character_count)) + 1
        return starmap(slice, pairwise([0, *starts.tolist(), len(self)] if self.items else []))

    def select_rows(self, rows: slice) -> TextBatch:
        return self if rows == slice(0, len(self)) else TextBatch(self.items[rows], self.has_tokens)

    def iter_blocks(self) -> Iterator[str]:
        """Yield blocks of text with one line for each item."""
        for rows in self.iter_slices(_BLOCK_CHARACTERS):
            lines = self.lines[rows]
            block = "\n".join([*lines, ""])
            has_newlines = block.count("\n") > len(lines)
            yield "\n".join([*map(convert_to_text, lines), ""]) if has_newlines else block
