"""Lines of a key and its numbers: the body of word2vec text, fastText .vec and GloVe files."""

import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice, repeat, takewhile

import numpy as np
from numpy.typing import ArrayLike

from natmal.errors import InputError
from natmal.io.binary_source import HEAD_BYTES, BinarySource
from natmal.utils.arrays import Matrix, iter_row_blocks
from natmal.utils.resources import count_usable_cores
from natmal.vectors.formats import common, float_codec

SEPARATORS = " \t\r\n"
# Includes decimal commas and NaN, so that such a file is detected as text and gets a precise error.
NUMBER_PATTERN = r"(?i:[-+]?+(?:(?:\d++[.,]?+\d*+|[.,]\d++)(?:e[-+]?\d++)?|nan|inf(?:inity)?))"

# Parsing a block takes 15 times its size in memory, so threads and the larger blocks that they
# need start only once the matrix is large in comparison.
_SERIAL_BLOCK_COUNT, _SERIAL_BLOCK_BYTES, _PARALLEL_BLOCK_BYTES = 1024, 3 << 16, 1 << 19
_MAX_THREAD_COUNT = 4  # additional threads only wait for the GIL
_MAX_NUMBER_BYTES = 32
_SAMPLE_LINE_COUNT = 16
# Makes the last number invalid, so that truncation is reported only if that line is within `limit`.
_TRUNCATION_MARKER = b"...\n"
_FIELD = re.compile(rb"[^ \t\r\n]+")
_NUMBER = re.compile(NUMBER_PATTERN.encode())
_SPARSE_FIELD = re.compile(rb"(?<![^ \t,;])\d++:%b\Z" % _NUMBER.pattern)


@dataclass
class _ParsedBlock:
    """The rows of a block of lines, up to the first invalid line."""

    keys: list[bytes]
    rows: Matrix
    line_count: int
    error: str | None = None


def format_lines(keys: Sequence[bytes], matrix: Matrix) -> Iterator[bytes]:
    """Yield blocks of lines, each line with a key and its space-separated numbers."""
    for rows in iter_row_blocks(matrix.shape, 1 << 15):
        pairs = zip(keys[rows], float_codec.format_rows(matrix[rows], b" "), strict=True)
        yield b"".join([b"%b %b\n" % pair for pair in pairs])


def count_numbers_per_line(head: bytes, offset: int = 0, max_count: int | None = None) -> list[int]:
    """Count the numbers, up to `max_count`, after the key of each of the first lines at `offset`.

    A line that continues beyond `head` is counted only if it is the first. A line of sparse
    fields counts too, so that the parser can report it.
    """
    counts: list[int] = []
    lines = re.compile(rb"[^ \t\r\n][^\r\n]*").finditer(head, offset)
    for line in islice(lines, _SAMPLE_LINE_COUNT):
        fields = list(filter(None, line[0].replace(b"\t", b" ").split(b" ")))
        if line.end() == HEAD_BYTES:
            if counts:
                break
            fields.pop()  # the last field may be incomplete
        if fields and _SPARSE_FIELD.search(fields[-1][-100:]):
            counts.append(max_count or 1)
        else:
            counts.append(len(list(takewhile(_NUMBER.fullmatch, fields[:0:-1][:max_count]))))
    return counts


def iter_line_blocks(source: BinarySource, dim: int, delimiter: str = " ") -> Iterator[bytes]:
    """Yield blocks of complete lines, each after `float_codec.PADDING_BYTES` of padding."""
    max_line_bytes = HEAD_BYTES + _MAX_NUMBER_BYTES * dim
    padding, partial_line = b"\r" * float_codec.PADDING_BYTES, b""
    sizes = chain(repeat(_SERIAL_BLOCK_BYTES, _SERIAL_BLOCK_COUNT), repeat(_PARALLEL_BLOCK_BYTES))
    for data in takewhile(bool, map(source.read, sizes)):
        if end := data.rfind(b"\n") + 1 or data.rfind(b"\r") + 1:
            yield b"".join([padding, partial_line, memoryview(data)[:end]])
            partial_line = b""
        partial_line += data[end:]
        if len(partial_line) > max_line_bytes:
            raise InputError(f"{source.name} is corrupt: a line exceeds {max_line_bytes:,} bytes.")
    is_truncated = _is_truncated(partial_line.replace(delimiter.encode(), b" "))
    yield padding + partial_line + (_TRUNCATION_MARKER if is_truncated else b"\n")


def parse_rows(
    source: BinarySource,
    line_blocks: Iterator[bytes],
    dim: int,
    limit: int | None,
    *,
    header: common.Header | None = None,
    is_tab_delimited: bool = False,
) -> Iterator[common.RowBlock]:
    """Yield the keys and rows of `line_blocks`. With `is_tab_delimited`, a space is content."""
    line_number = 1 + (source.head.count(b"\n", 0, header.byte_count) if header else 0)
    parse_block = partial(
        _parse_block, dim=dim, has_header=header is not None, is_tab_delimited=is_tab_delimited
    )
    for block in _map_blocks(parse_block, line_blocks):
        yield block.keys[:limit], block.rows[:limit]
        line_number += block.line_count
        if limit is not None and (limit := limit - len(block.keys)) <= 0:
            return
        if block.error:
            raise InputError(f"{source.name}, line {line_number:,}: {block.error}")


def describe_invalid_row(fields: list[bytes], dim: int) -> str:
    """Return the reason why `fields` are not a key followed by `dim` finite numbers."""
    key, *values = [field[:40].decode(errors="replace") for field in fields]
    if sparse_field := _SPARSE_FIELD.search(fields[-1][-100:]):
        return (
            f"{key!r} has index:value fields such as {sparse_field[0].decode()!r}. natmal reads "
            "dense vectors: write every number of each vector, zeros included."
        )
    if len(values) == dim and fields[-1].endswith(_TRUNCATION_MARKER.strip()):
        return (
            f"the file is truncated in the last number of {key!r}. "
            "If it is complete, add a final newline."
        )
    if len(values) >= dim:
        for field, value in zip(fields[-dim:], values[-dim:], strict=True):
            if b"," in field or not _NUMBER.fullmatch(field):
                return f"{key!r} has {value!r} where a number such as -0.25 is expected."
            if not abs(float(field)) <= float(np.finfo(np.float32).max):
                return f"{key!r} has {value}, which is not a finite float32."
    hint = " The file may be truncated." if len(values) < dim else ""
    return f"{key!r} should be followed by {dim} numbers, not {len(values)}.{hint}"


def _is_truncated(last_line: bytes) -> bool:
    """Return whether the last number of an unterminated line has clearly lost digits."""
    fields = last_line.split()[1:]
    if not fields or not last_line[-1:].strip(b' \t"]') or not re.match(rb"[-+.\d]", fields[-1]):
        return False
    *decimal_counts, last_decimal_count = [len(field.partition(b".")[2]) for field in fields]
    long_count = sum(count > 4 for count in decimal_counts)
    return last_decimal_count < 4 and 2 * long_count > len(decimal_counts)


def _map_blocks(
    parse_block: Callable[[bytes], _ParsedBlock], line_blocks: Iterator[bytes]
) -> Iterator[_ParsedBlock]:
    """Parse `line_blocks` in order, with a read-ahead of one block per thread."""
    # glibc returns freed memory to the system after every block, which doubles the time, until a
    # larger allocation has been freed once. This one is never written, so it uses no memory.
    np.empty(16 * _PARALLEL_BLOCK_BYTES, np.uint8)
    yield from map(parse_block, islice(line_blocks, _SERIAL_BLOCK_COUNT))
    thread_count = min(count_usable_cores(), _MAX_THREAD_COUNT)
    with ThreadPoolExecutor(thread_count) as pool:
        futures = (pool.submit(parse_block, text) for text in line_blocks)
        pending = deque(islice(futures, thread_count))
        while pending:
            pending.extend(islice(futures, 1))
            yield pending.popleft().result()


def _parse_block(text: bytes, dim: int, has_header: bool, is_tab_delimited: bool) -> _ParsedBlock:
    """Parse the last `dim` fields of each line as its numbers, and the rest as its key."""
    chars = np.frombuffer(text, np.uint8)
    is_newline = (chars == ord("\n")) | (chars == ord("\r"))
    is_separator = is_newline | (chars == ord("\t"))
    if not is_tab_delimited:
        is_separator |= chars == ord(" ")
    is_boundary = np.zeros(len(chars), bool)
    np.not_equal(is_separator[1:], is_separator[:-1], out=is_boundary[1:])
    starts, ends = np.flatnonzero(is_boundary).reshape(-1, 2).T

    line_ends = np.flatnonzero(is_newline)
    field_offsets = starts.searchsorted(line_ends)
    has_fields = field_offsets[1:] > field_offsets[:-1]
    first_fields, stop_fields = field_offsets[:-1][has_fields], field_offsets[1:][has_fields]
    key_field_counts = stop_fields - first_fields - dim
    # An empty key leaves a line that starts with a separator.
    has_empty_key = (key_field_counts == 0) & ~is_newline[starts[first_fields] - 1]
    valid_count = _count_leading_true((key_field_counts > 0) | has_empty_key)

    value_fields = (stop_fields[:valid_count, None] - np.arange(dim, 0, -1)).ravel()
    rows = float_codec.parse_floats(text, starts[value_fields], ends[value_fields]).reshape(-1, dim)
    valid_count = _count_leading_true(np.isfinite(rows).all(axis=1))
    key_ends = ends[stop_fields[:valid_count] - dim - 1]
    key_spans = zip(starts[first_fields].tolist(), key_ends.tolist(), strict=False)
    keys = [text[start:end] for start, end in key_spans]

    def get_line(row: int) -> bytes:
        return text[starts[first_fields[row]] : ends[stop_fields[row] - 1]]

    for row in np.flatnonzero(key_field_counts[:valid_count] != 1).tolist():
        if has_empty_key[row]:
            keys[row] = b""
        elif _has_extra_number(keys[row], get_line(row), has_header or is_tab_delimited):
            valid_count = row
            break

    if valid_count == len(first_fields):
        return _ParsedBlock(keys, rows, int((chars[line_ends] == ord("\n")).sum()))
    line = get_line(valid_count)
    fields = line.split(b"\t") if is_tab_delimited else _FIELD.findall(line)
    line_count = text.count(b"\n", 0, starts[first_fields[valid_count]])
    error = describe_invalid_row(fields, dim)
    return _ParsedBlock(keys[:valid_count], rows[:valid_count], line_count, error)


def _count_leading_true(flags: ArrayLike) -> int:
    return int(np.append(flags, False).argmin())


def _has_extra_number(key: bytes, line: bytes, is_dim_known: bool) -> bool:
    """Return whether a key such as "route 66" is really a shorter key with too many numbers."""
    numbers = [field for field in _FIELD.findall(key)[1:] if _NUMBER.fullmatch(field)]
    if any(b"." in number for number in numbers):
        return True
    return is_dim_known and bool(numbers) and b"." not in line[len(key) :]
