"""Logic shared by third-party formats: the header line, key encoding and matrix assembly."""

import contextlib
import mmap
import re
import sys
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from natmal.errors import InputError, NatmalWarning, OutputError
from natmal.utils.arrays import Matrix, iter_row_blocks
from natmal.utils.formatting import format_truncated_list
from natmal.vectors.storage.vector_data import DistinctWords, VectorData

type RowBlock = tuple[list[bytes], Matrix]

MAX_DIM = 1_000_000
MAX_KEY_BYTES = 100_000
_HUGE_PAGE_BYTES = 1 << 21
_HEADER = re.compile(rb"(?:\xef\xbb\xbf)?\s*(\d{1,18})[ \t]+(\d{1,18})[ \t]*(?:\r*\n|\r|\Z)")
# The header row that pandas writes for two columns also consists of two integers.
_COLUMN_LABELS = re.compile(rb"(?:\xef\xbb\xbf)?(?:[ \t]?0[ \t]1|\t1\t2)[\r\n]++\s*+\S")


@dataclass(frozen=True)
class Header:
    """The first line of a word2vec file, and its length in bytes."""

    word_count: int
    dim: int
    byte_count: int


def parse_header(head: bytes) -> Header | None:
    """Return the word2vec header at the start of `head`, or None if there is none."""
    match = _HEADER.match(head)
    if not match or _COLUMN_LABELS.match(head):
        return None
    return Header(int(match[1]), int(match[2]), match.end())


def format_header(data: VectorData) -> bytes:
    """Return the word2vec header line for `data`."""
    return b"%d %d\n" % data.matrix.shape


def check_input_dim(file_name: str, dim: int) -> None:
    """Raise `InputError` unless `dim` is between 1 and `MAX_DIM`."""
    if not 1 <= dim <= MAX_DIM:
        raise InputError(
            f"{file_name} has {dim:,} dimensions. natmal reads from 1 to {MAX_DIM:,} dimensions."
        )


def check_output_dim(data: VectorData) -> None:
    """Raise `OutputError` if `check_input_dim` would reject the file written from `data`."""
    if (dim := data.matrix.shape[1]) > MAX_DIM:
        raise OutputError(
            f"The vectors have {dim:,} dimensions, and the limit of this format is {MAX_DIM:,}. "
            "Save as .safetensors, which has no limit."
        )


def encode_keys(words: Sequence[str], separators: str, format_name: str) -> list[bytes]:
    """Encode `words` as UTF-8, and raise `OutputError` for any that would not round-trip."""
    separator_pattern = re.compile(f"[{separators}]")

    def is_representable(text: str) -> bool:
        try:
            return not separator_pattern.search(text) and _decode_text(_encode_text(text)) == text
        except UnicodeEncodeError:
            return False

    if all(words) and is_representable("/".join(words)):
        keys = _encode_text("\n".join(words)).split(b"\n") if words else []
        if max(map(len, keys), default=0) <= MAX_KEY_BYTES:
            return keys
        invalid_words = [word for word in words if len(_encode_text(word)) > MAX_KEY_BYTES]
    else:
        invalid_words = [word for word in words if not (word and is_representable(word))]
    raise OutputError(
        f"The {format_name} format cannot store {format_keys(invalid_words)}: a key must be text "
        f"of 1 to {MAX_KEY_BYTES:,} bytes that contains no field separator. "
        "Save as .safetensors, which stores any key, or rename these keys."
    )


def format_keys(words: Sequence[str]) -> str:
    """Return the first few `words` for a message, with unprintable characters escaped."""
    return format_truncated_list([repr(word)[1:-1] for word in words])


def assemble_vector_data(
    file_name: str,
    blocks: Iterable[RowBlock],
    dim: int,
    declared_count: int | None,
    limit: int | None,
    encoding: str,
) -> VectorData:
    """Concatenate `blocks`. Memory grows with the rows read, never with `declared_count`."""
    words: list[str] = []
    buffer = _MatrixBuffer()
    for keys, rows in blocks:
        if keys:
            words += _decode_keys(file_name, keys, encoding)
            buffer.append_rows(rows)
    if declared_count is not None and len(words) > declared_count:
        raise InputError(
            f"{file_name} contains more words than the {declared_count:,} in its header. "
            "Correct its first line."
        )
    if declared_count is not None and len(words) < declared_count and len(words) != limit:
        raise InputError(
            f"{file_name} is truncated: it has fewer words ({len(words):,}) than its "
            f"header declares ({declared_count:,}). Copy or download it again, or fix its header."
        )
    _warn_undecodable_keys(file_name, words)
    return _remove_duplicates(file_name, words, buffer.get_matrix(dim))


class _MatrixBuffer:
    """A float32 buffer that grows in place. Concatenating arrays would double the peak memory."""

    def __init__(self) -> None:
        self._byte_count = 0
        self._buffer: mmap.mmap | bytearray = bytearray()
        if sys.platform == "linux":  # a mapping can be resized, and huge pages fill 5x faster
            self._buffer = mmap.mmap(-1, mmap.PAGESIZE, mmap.MAP_PRIVATE)
            with contextlib.suppress(OSError):
                self._buffer.madvise(mmap.MADV_HUGEPAGE)

    def append_rows(self, rows: Matrix) -> None:
        start, self._byte_count = self._byte_count, self._byte_count + rows.nbytes
        if isinstance(self._buffer, mmap.mmap) and self._byte_count > len(self._buffer):
            # The first block may be the whole file, so it does not get a huge page.
            page_size = _HUGE_PAGE_BYTES if start else mmap.PAGESIZE
            self._buffer.resize(self._byte_count * 5 // 4 // page_size * page_size + page_size)
        self._buffer[start : self._byte_count] = rows.data.cast("B")

    def get_matrix(self, dim: int) -> Matrix:
        return np.frombuffer(self._buffer, np.float32, self._byte_count // 4).reshape(-1, dim)


def _decode_keys(file_name: str, keys: list[bytes], encoding: str) -> list[str]:
    try:
        words = _decode_text(b"\n".join(keys), encoding).split("\n")
        return words if len(words) == len(keys) else [_decode_text(key, encoding) for key in keys]
    except UnicodeError as error:
        raise InputError(f"The keys of {file_name} are not valid {encoding}.") from error


def _warn_undecodable_keys(file_name: str, words: list[str]) -> None:
    # word2vec truncates long keys inside a character, so up to 3 invalid final bytes are normal.
    invalid_bytes = re.compile("[\udc80-\udcff](?:[^\udc80-\udcff\n]|[\udc80-\udcff]{3})")
    text = "\n".join(words)
    if not text.isascii() and invalid_bytes.search(text):
        invalid_words = list(filter(invalid_bytes.search, words))
        warnings.warn(
            f"{file_name} has keys in another encoding: {format_keys(invalid_words)}. Their bytes "
            "are preserved. To query them, set encoding (--encoding) to the file's encoding.",
            NatmalWarning,
            stacklevel=2,
        )


def _remove_duplicates(file_name: str, words: list[str], matrix: Matrix) -> VectorData:
    hashes = np.sort(np.fromiter(map(hash, words), np.int64, len(words)))  # faster than a set
    if (hashes[1:] != hashes[:-1]).all() or len(set(words)) == len(words):
        return VectorData(DistinctWords(words), matrix)
    first_rows: dict[str, int] = {}
    duplicates = [word for row, word in enumerate(words) if first_rows.setdefault(word, row) != row]
    warnings.warn(
        f"{file_name} has duplicate keys: {format_keys(list(dict.fromkeys(duplicates)))}. "
        "The first row of each is kept.",
        NatmalWarning,
        stacklevel=2,
    )
    kept_rows = np.fromiter(first_rows.values(), np.intp)
    deduplicated = matrix[: len(kept_rows)]
    for rows in iter_row_blocks(deduplicated.shape):  # safe in place: row indices only decrease
        deduplicated[rows] = matrix[kept_rows[rows]]
    return VectorData(DistinctWords(first_rows), deduplicated)


def _encode_text(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _decode_text(data: bytes, encoding: str = "utf-8") -> str:
    return data.decode(encoding, "surrogateescape")
