"""Symbol tables, which number the words or characters that n-grams consist of."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np

from natmal.kernels.ngram_trie import END_OF_TEXT, NO_NODE
from natmal.text.corpus_encoder import encode_in_memory
from natmal.text.id_mapping import DROP, IdMapping
from natmal.text.interner import NEWLINE_ID, Interner, iter_token_spans
from natmal.text.text_batch import TextBatch
from natmal.text.tokenizer import MAX_TOKEN_BYTES, NORMALIZING_KINDS, Tokenizer
from natmal.utils.arrays import Array, Int32Array

type SymbolTable = WordTable | CharacterTable
type SymbolBlocks = Iterator[Int32Array]  # each has whole texts, each followed by END_OF_TEXT

_MIN_CHUNKED_LENGTH = 4000  # Python tokenizes fewer characters faster than a chunk table is built
_NEWLINE, _SPACE = map(ord, "\n ")
_IS_WHITESPACE = np.array([chr(code).isspace() and code != _NEWLINE for code in range(0x3002)])


class TextPrefixes(TextBatch):
    """The first words of each text. They do not show whether a stop word occurs in the texts."""


class WordTable:
    """The tokens of a tokenizer. Symbol n is the token with the id `ids[n]` in `interner`."""

    separator = " "

    def __init__(self, interner: Interner, ids: Array) -> None:
        self._interner, self._ids = interner, ids

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        """Return the table in which symbol n is `names[n]`."""
        interner = Interner()
        return cls(interner, interner.add_tokens(names))

    @classmethod
    def fit_encode(
        cls, texts: TextBatch, tokenizer: Tokenizer, thread_count: int, sort: bool
    ) -> tuple[Self, SymbolBlocks]:
        """Return the table of the tokens in `texts`, sorted if `sort`, and the encoded texts."""
        interner, blocks, mapping = encode_in_memory(texts, tokenizer, thread_count)
        if not isinstance(texts, TextPrefixes):
            tokenizer.log_unmatched_entries(
                lambda tokens: np.isin(interner.find_tokens(tokens), mapping.values)
            )
        ids = _select_token_ids(interner, mapping, tokenizer)
        ids = interner.sort_ids(ids) if sort else ids
        symbols = np.arange(len(ids), dtype=np.int32)
        return cls(interner, ids), _map_to_symbols(blocks, mapping, len(interner), ids, symbols)

    def encode_texts(
        self, texts: TextBatch, tokenizer: Tokenizer, thread_count: int
    ) -> SymbolBlocks:
        """Return the symbols of `texts`, with NO_NODE for unknown tokens."""
        find_spans = self._interner.find_spans
        if tokenizer.kind in ("words", "space") and texts.lengths.sum() < _MIN_CHUNKED_LENGTH:
            batches = iter_token_spans(tokenizer.tokenize(texts.items))
            return (self._id_to_symbol.take(find_spans(spans)) for spans in batches)
        interner, blocks, mapping = encode_in_memory(texts, tokenizer, thread_count)
        ids = _select_token_ids(interner, mapping, tokenizer)
        symbols = self._id_to_symbol[find_spans(interner.get_spans(ids))]
        return _map_to_symbols(blocks, mapping, len(interner), ids, symbols)

    def select_symbols(self, symbols: Array) -> WordTable:
        """Return a table of only these symbols."""
        return WordTable(self._interner, self._ids[symbols])

    def get_names(self) -> list[str]:
        """Return the token of each symbol."""
        return self._interner.get_tokens(self._ids)

    def pack_names(self) -> bytes:
        """Return the UTF-8 of the tokens, each followed by the byte 0xFF."""
        return self._interner.get_token_bytes(self._ids, b"\xff")

    def __len__(self) -> int:
        return len(self._ids)

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickle the names, because the interner also holds the pruned tokens.
        return WordTable.from_names, (self.get_names(),)

    @cached_property
    def _id_to_symbol(self) -> Int32Array:
        """The symbol of each id. The last element is for the id -1, of an unknown token."""
        symbols = np.full(len(self._interner) + 1, NO_NODE, np.int32)
        symbols[self._ids], symbols[NEWLINE_ID] = np.arange(len(self)), END_OF_TEXT
        return symbols


def _select_token_ids(interner: Interner, mapping: IdMapping, tokenizer: Tokenizer) -> Array:
    """Return the ids of the tokens that the tokenizer does not drop."""
    stop_ids = interner.add_tokens(tokenizer.stop_words) if tokenizer.stop_words else NEWLINE_ID
    keep_mask = np.zeros(len(interner), bool)
    keep_mask[mapping.values] = True
    keep_mask[stop_ids] = keep_mask[NEWLINE_ID] = False
    return np.flatnonzero(keep_mask & (interner.byte_lengths <= MAX_TOKEN_BYTES)).astype(np.int32)


def _map_to_symbols(
    blocks: deque[Array], mapping: IdMapping, id_count: int, token_ids: Array, symbols: Array
) -> SymbolBlocks:
    # Symbols are offset by 2 during the mapping, because DROP equals NO_NODE.
    lookup_table = np.full(id_count, DROP, np.int32)
    lookup_table[token_ids], lookup_table[NEWLINE_ID] = symbols + 2, END_OF_TEXT + 2
    mapped_blocks = mapping.compose_mapping(lookup_table).map_blocks(_consume_blocks(blocks))
    return _align_blocks(block - 2 for block in mapped_blocks)


def _consume_blocks(blocks: deque[Array]) -> Iterator[Array]:
    """Yield and remove each block, which frees its memory early."""
    while blocks:
        yield blocks.popleft()


def _align_blocks(blocks: Iterable[Int32Array]) -> SymbolBlocks:
    """Regroup blocks so that each ends at the end of a text."""
    pending: list[Int32Array] = []
    for block in blocks:
        if len(ends := np.flatnonzero(block == END_OF_TEXT)):
            yield np.concatenate([*pending, block[: ends[-1] + 1]])
            pending, block = [], block[ends[-1] + 1 :]
        pending.append(block)


class CharacterTable:
    """Code points, including punctuation. Each run of whitespace is one space."""

    separator = ""

    def __init__(self, code_points: Array) -> None:
        self._code_points = code_points
        self._symbols = np.full(code_points.max(initial=_NEWLINE) + 2, NO_NODE, np.int32)
        self._symbols[code_points] = np.arange(len(code_points))
        self._symbols[_NEWLINE] = END_OF_TEXT

    @classmethod
    def from_names(cls, names: Sequence[str]) -> Self:
        """Return the table in which symbol n is `names[n]`."""
        return cls(np.array(list(map(ord, names)), np.int64))

    @classmethod
    def fit_encode(
        cls, texts: TextBatch, tokenizer: Tokenizer, thread_count: int, sort: bool
    ) -> tuple[Self, SymbolBlocks]:
        """Return the table of the characters in `texts`, always sorted, and the encoded texts."""
        is_present, blocks = np.zeros(0x110000, bool), deque[Array]()
        for code_points in _iter_code_points(texts, tokenizer):
            is_present[code_points] = True
            blocks.append(code_points.astype(np.min_scalar_type(code_points.max())))
        is_present[_NEWLINE] = False
        table = cls(np.flatnonzero(is_present))
        return table, map(table._symbols.take, _consume_blocks(blocks))

    def encode_texts(
        self, texts: TextBatch, tokenizer: Tokenizer, thread_count: int
    ) -> SymbolBlocks:
        """Return the symbols of `texts`, with NO_NODE for unknown characters."""
        blocks = _iter_code_points(texts, tokenizer)
        return (self._symbols.take(code_points, mode="clip") for code_points in blocks)

    def select_symbols(self, symbols: Array) -> CharacterTable:
        """Return a table of only these symbols."""
        return CharacterTable(self._code_points[symbols])

    def get_names(self) -> list[str]:
        """Return the character of each symbol."""
        return list(map(chr, self._code_points.tolist()))

    def pack_names(self) -> bytes:
        """Return the UTF-8 of the characters, each followed by the byte 0xFF."""
        return b"".join(name.encode() + b"\xff" for name in self.get_names())

    def __len__(self) -> int:
        return len(self._code_points)


def _iter_code_points(texts: TextBatch, tokenizer: Tokenizer) -> Iterator[Array]:
    """Yield blocks of lines, normalized as the tokenizer does, with no space at either end."""
    from natmal.text.word_splitter import fold_case

    for block in texts.iter_blocks():
        text = block if texts.has_tokens else tokenizer.strip_markup(block)
        text = fold_case(text) if tokenizer.kind in NORMALIZING_KINDS else text
        codes = np.frombuffer(text.encode("utf-32-le", "replace"), np.int32)
        is_space = _IS_WHITESPACE.take(codes, mode="clip")
        codes, follows_whitespace = np.where(is_space, _SPACE, codes), np.ones(len(codes), bool)
        follows_whitespace[1:] = (is_space | (codes == _NEWLINE))[:-1]
        if (is_redundant := is_space & follows_whitespace).any():
            codes = codes[~is_redundant]
        trailing_indices = np.flatnonzero((codes[:-1] == _SPACE) & (codes[1:] == _NEWLINE))
        yield np.delete(codes, trailing_indices) if len(trailing_indices) else codes
