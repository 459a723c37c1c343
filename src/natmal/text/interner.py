"""Assignment of ids to distinct tokens, without a Python object for each token."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from natmal.errors import InputError
from natmal.kernels import token_table
from natmal.text.validation import convert_to_tokens
from natmal.utils.arrays import Array

NEWLINE_ID = 0  # the id of a newline

_MAX_ENTRY_COUNT = 1 << 28
_TOKENS_PER_BATCH = 1 << 16
_IDS_PER_SORT_RUN = 1 << 13
_TERMINATOR = b"\xff"  # never occurs in UTF-8
_PREFIX_MASKS = np.array([(1 << 64) - (1 << 64 - 8 * length) for length in range(9)], np.uint64)


@dataclass(frozen=True)
class Spans:
    """Tokens to intern: `rows` of spans as kernels/token_table.py defines them, into `text`."""

    text: Array
    rows: Array


class ByteSplitter:
    r"""Splits bytes into spans.

    Parameters
    ----------
    separators : bytes
        The bytes that separate tokens.
    newline : bytes, default=b"\n"
        The byte that ends a line.
    inner_bytes : bytes, default=b""
        The bytes to strip from both ends of a token.
    lowercase : bool, default=False
        Whether to convert ASCII letters to lowercase.
    """

    def __init__(
        self,
        separators: bytes,
        newline: bytes = b"\n",
        inner_bytes: bytes = b"",
        lowercase: bool = False,
    ) -> None:
        self._lowercase = lowercase
        self._byte_classes = np.full(256, token_table.LETTER, np.uint8)
        self._byte_classes[list(separators)] = token_table.SEPARATOR
        self._byte_classes[list(inner_bytes)] = token_table.INNER
        self._byte_classes[list(newline)] = token_table.NEWLINE

    def split_bytes(self, data: bytes) -> Spans:
        """Return the spans of the tokens and newlines in `data`."""
        text = np.empty(len(data) + token_table.PADDING_BYTES, np.uint8)
        text[: len(data)] = np.frombuffer(data, np.uint8)
        boundaries, classes = np.empty(2 * len(data) + 2, np.uint32), self._byte_classes
        token_count = token_table.find_boundaries(text, classes, self._lowercase, boundaries)
        rows = np.empty((token_count, 4), np.uint64)
        return Spans(text, rows[: token_table.build_spans(text, classes, boundaries, rows)])


_CONTROL_BYTE_SPLITTER = ByteSplitter(b"\0", b"\1")
_INVALID_BYTE_SPLITTER = ByteSplitter(b"\xfe", b"\xff")


def iter_token_spans(lines: Iterable[list[str]], final_newline: bool = True) -> Iterator[Spans]:
    """Yield the spans of token lists in batches, with a newline after each list."""
    batch: list[list[str]] = []
    batch_size = 0
    for tokens in lines:
        if batch_size > _TOKENS_PER_BATCH:
            yield _create_spans([*batch, []])
            batch, batch_size = [], 0
        if len(tokens) > _TOKENS_PER_BATCH:
            for start in range(0, len(tokens), _TOKENS_PER_BATCH):
                yield _create_spans([*batch, tokens[start : start + _TOKENS_PER_BATCH]])
                batch = []
            tokens = []
        batch.append(tokens)
        batch_size += len(tokens) + 1
    yield _create_spans([*batch, []] if final_newline else batch)


def _create_spans(lines: list[list[str]]) -> Spans:
    """Return spans with newlines between lines. `join` is far faster than a loop over tokens."""
    try:
        data = "\1".join(map("\0".join, lines)).encode(errors="replace")
    except TypeError:  # integer ids, or an invalid token that the conversion reports
        return _create_spans(list(map(convert_to_tokens, lines)))
    separator_count = sum(map(len, lines)) + lines.count([]) - 1
    if np.count_nonzero(np.frombuffer(data, np.uint8) <= 1) == separator_count:
        return _CONTROL_BYTE_SPLITTER.split_bytes(data)
    encoded = (b"\xfe".join(token.encode(errors="replace") for token in line) for line in lines)
    return _INVALID_BYTE_SPLITTER.split_bytes(b"\xff".join(encoded))


class Interner:
    """Assigns consecutive ids to distinct tokens, and counts their occurrences."""

    def __init__(self) -> None:
        self._entry_count = 0
        self._slots = np.full(1 << 10, -1, np.int32)
        self._entries = np.empty((0, 3), np.uint64)
        self._token_buffer = np.frombuffer(_TERMINATOR, np.uint8).copy()
        self._offsets = np.zeros(1, np.int64)
        with _pause_garbage_collection():
            self.add_spans(_CONTROL_BYTE_SPLITTER.split_bytes(b"\1"))
        self.counts[NEWLINE_ID] = 0

    def __len__(self) -> int:
        return self._entry_count

    @property
    def counts(self) -> Array:
        """The number of times that each token was added."""
        return self._entries[: self._entry_count, token_table.COUNT_COLUMN].view(np.int64)

    @property
    def byte_lengths(self) -> Array:
        """The length of each token in bytes."""
        return np.diff(self._offsets[: self._entry_count + 1]) - 1

    def add_spans(self, spans: Spans) -> Array:
        """Return the id of each span, inserting new tokens."""
        self._ensure_capacity(len(spans.rows), len(spans.text))
        return self._look_up_spans(spans, insert=True)

    def find_spans(self, spans: Spans) -> Array:
        """Return the id of each span, or -1. This only reads, so threads can share an interner."""
        return self._look_up_spans(spans, insert=False)

    def add_tokens(self, tokens: Iterable[str]) -> Array:
        """Return the id of each token, inserting new ones. The tokens must not be empty."""
        return np.concatenate(list(map(self.add_spans, iter_token_spans([list(tokens)], False))))

    def find_tokens(self, tokens: Iterable[str]) -> Array:
        """Return the id of each token, or -1. The tokens must not be empty."""
        return np.concatenate(list(map(self.find_spans, iter_token_spans([list(tokens)], False))))

    def get_spans(self, ids: Array) -> Spans:
        """Return the tokens with these ids as spans, for another interner."""
        rows = np.empty((len(ids), 4), np.uint64)
        rows[:, :3] = self._entries.take(ids, axis=0)
        rows[:, 2], rows[:, 3] = self._offsets[ids], self._offsets[ids + 1] - self._offsets[ids] - 1
        return Spans(self._token_buffer[: self._offsets[self._entry_count]], rows)

    def get_tokens(self, ids: Array) -> list[str]:
        """Return the tokens with these ids."""
        text = self.get_token_bytes(ids, _TERMINATOR).decode(errors="surrogateescape")
        return text.split("\udcff")[:-1]

    def get_token_bytes(self, ids: Array, terminator: bytes) -> bytes:
        """Return the UTF-8 of the tokens with these ids, each followed by `terminator`."""
        output = np.empty((self._offsets[ids + 1] - self._offsets[ids]).sum(), np.uint8)
        token_table.expand_ids(ids.astype(np.int32), self._offsets, self._token_buffer, output)
        return output.tobytes().replace(_TERMINATOR, terminator)

    def match_characters(self, ranges: Iterable[str]) -> Array:
        """Return whether each token has only characters in `ranges`, such as "az"."""
        allowed, matches = np.zeros(1 << 16, bool), np.empty(self._entry_count, bool)
        for bounds in ranges:
            allowed[ord(bounds[0]) : ord(bounds[1]) + 1] = True
        token_table.match_characters(self._token_buffer, self._offsets, allowed, matches)
        return matches

    def sort_ids(self, ids: Array) -> Array:
        """Return `ids` as `sorted` would order their tokens. Sorting in runs saves memory."""
        prefixes = self._entries[ids, 0].byteswap(inplace=True)  # the first eight bytes
        ids = ids.take(np.argsort(prefixes))
        prefixes.sort()
        for run in np.split(ids, np.searchsorted(prefixes, prefixes[::_IDS_PER_SORT_RUN])):
            self._sort_run(run)
        return ids

    def _sort_run(self, ids: Array) -> None:
        """Sort in place by a radix sort, in which each round breaks ties by the next bytes."""
        buffer = self._token_buffer
        windows = np.ndarray(len(buffer) - 7, ">u8", buffer.data, strides=(1,))
        tied_indices, tie_groups, depth = np.arange(len(ids)), np.zeros(len(ids), np.uint64), 0
        while len(tied_indices):
            tied_ids = ids[tied_indices]
            ends = self._offsets[tied_ids + 1] - 1
            starts = np.minimum(self._offsets[tied_ids] + depth, ends)
            if (starts == ends).all():  # the remaining ties differ only by trailing NUL bytes
                lengths = ends - self._offsets[tied_ids]
                ids[tied_indices] = tied_ids[np.lexsort((lengths, tie_groups))]
                break
            # A key is the index of the tie group, followed by as many of the next bytes as fit.
            byte_count = 8 - (int(tie_groups[-1]).bit_length() + 7) // 8
            keys = windows[starts] & _PREFIX_MASKS.take(ends - starts, mode="clip")
            keys = keys >> 64 - 8 * byte_count | tie_groups << 8 * byte_count
            depth += byte_count
            order = np.argsort(keys)
            ids[tied_indices], keys = tied_ids[order], keys[order]
            starts_group = np.concatenate([[True], keys[1:] != keys[:-1], [True]])
            unresolved = np.flatnonzero(~(starts_group[:-1] & starts_group[1:]))
            tied_indices = tied_indices[unresolved]
            tie_groups = np.cumsum(starts_group[unresolved], dtype=np.uint64)

    def _look_up_spans(self, spans: Spans, insert: bool) -> Array:
        ids = np.empty(len(spans.rows), np.int32)
        table = self._slots, self._entries, self._token_buffer, self._offsets, self._entry_count
        self._entry_count = token_table.intern_spans(spans.text, spans.rows, ids, *table, insert)
        return ids

    def _ensure_capacity(self, token_count: int, byte_count: int) -> None:
        """Grow the table for the worst case, in which every token is new."""
        entry_count, used_bytes = self._entry_count, self._offsets[self._entry_count]
        if entry_count + token_count > _MAX_ENTRY_COUNT:
            raise InputError(f"The text exceeds the limit of {_MAX_ENTRY_COUNT:,} distinct tokens.")
        self._entries = _grow_array(self._entries, entry_count, entry_count + token_count)
        self._offsets = _grow_array(self._offsets, entry_count + 1, entry_count + 1 + token_count)
        required_bytes = used_bytes + byte_count + token_count + 8
        self._token_buffer = _grow_array(self._token_buffer, max(used_bytes, 1), required_bytes)
        # A low load factor keeps collisions rare, which matters because they are mispredicted.
        if len(self._slots) <= (min_slot_count := 3 * entry_count + token_count):
            self._slots = np.full(min(2 << min_slot_count.bit_length(), 1 << 30), -1, np.int32)
            token_table.rehash_entries(self._entries[:entry_count], self._slots)


@contextmanager
def _pause_garbage_collection() -> Iterator[None]:
    """Disable the garbage collector around the first kernel call, which initializes Numba.

    That creates enough objects to trigger several traversals of all of the user's token lists.
    """
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _grow_array(array: Array, used_length: int, required_length: int) -> Array:
    if required_length <= len(array):
        return array
    # Untouched pages cost nothing, whereas each small array that is replaced stays in the heap.
    capacity = max(3 * required_length, min(32 * required_length, (1 << 25) // array.itemsize))
    new_array = np.empty((capacity, *array.shape[1:]), array.dtype)
    new_array[:used_length] = array[:used_length]
    return new_array
