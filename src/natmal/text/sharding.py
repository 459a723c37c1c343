"""Partitioning of a corpus into shards, so that exactly one worker reads each line."""

import codecs
import heapq
import math
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from natmal.errors import InputError
from natmal.io.encoding import CHUNK_BYTES, decode_chunks, detect_encoding
from natmal.io.files import expand_user_path, translate_read_errors
from natmal.io.inputs import STANDARD_INPUT, InputFile, format_path, list_input_files, open_inputs
from natmal.parameters import format_parameter_name
from natmal.text.config import CorpusParameters
from natmal.text.corpus_reader import CorpusReader
from natmal.text.tokenizer import WHITESPACE

# The minimum number of files in a shard. Splitting a file is cheap if workers can seek in it.
_MIN_FILE_COUNT, _MIN_SEEKABLE_FILE_COUNT = 4, 32
_STRIPE_COUNT = 1024  # per partition of a plain file, which makes it a uniform sample of the file
_MIN_STRIPE_BYTES = 1 << 10
_MAX_LINE_BYTES = 1 << 20  # a longer line may be split at white space
_SPACE = re.compile(f"[{WHITESPACE}]".encode())
# In these encodings, a white space byte is never part of a multi-byte character.
_SPLITTABLE_ENCODINGS = {"ascii", "utf-8", "utf-8-sig", "cp949", "euc_kr", "cp1252", "iso8859-1"}


class FilePartition(NamedTuple):
    """A partition of a file: the stripes whose number modulo `partition_count` is its index."""

    path: Path
    is_explicit: bool  # passed by the user, as opposed to a member of a directory
    size: int
    partition_index: int = 0
    partition_count: int = 1


def assign_shards(files: Sequence[FilePartition], shard_count: int) -> list[list[FilePartition]]:
    """Return `shard_count` shards of about equal size in bytes, without opening any file."""
    total_size = max(1, sum(file.size for file in files))
    shards: list[list[FilePartition]] = [[] for _ in range(shard_count)]
    loads = [(0.0, shard_index) for shard_index in range(shard_count)]
    for file in sorted(files, key=lambda file: -file.size):
        is_seekable = file.path.suffix.lower() in ("", ".txt")
        min_file_count = _MIN_SEEKABLE_FILE_COUNT if is_seekable else _MIN_FILE_COUNT
        partition_count = math.ceil(file.size * shard_count * min_file_count / total_size)
        partition_count = min(max(partition_count, 1), shard_count)
        smallest_loads = [heapq.heappop(loads) for _ in range(partition_count)]
        for index, (load, shard_index) in enumerate(smallest_loads):
            partition = file._replace(partition_index=index, partition_count=partition_count)
            shards[shard_index].append(partition)
            heapq.heappush(loads, (load + file.size / partition_count, shard_index))
    return shards


def list_corpus_files(corpus: Any) -> list[FilePartition]:
    """Return each file of `corpus` as one partition. Only regular files are accepted."""
    paths = [Path(corpus)] if isinstance(corpus, str | os.PathLike) else corpus
    if not isinstance(paths, Sequence) or not all(isinstance(p, os.PathLike) for p in paths):
        raise _create_source_error(
            f"texts in a {type(corpus).__name__}", ", and pass its path or a list of pathlib.Path"
        )
    files = []
    for path in map(Path, paths):
        if path == STANDARD_INPUT:
            raise _create_source_error(format_path(path))
        for file in list_input_files([path]):
            if not (absolute_path := expand_user_path(file).absolute()).is_file():
                raise _create_source_error(f"{file}, which is a pipe or a device")
            files.append(FilePartition(absolute_path, file == path, absolute_path.stat().st_size))
    return files


def _create_source_error(description: str, advice: str = "") -> InputError:
    return InputError(
        f"With {format_parameter_name('ray')}, the workers open the corpus themselves, so they "
        f"cannot read {description}. Write the text to a file on shared storage{advice}."
    )


class ShardReader(CorpusReader):
    """The text of one shard.

    In a plain file, the reader seeks to its byte ranges. A compressed file or a table must be read
    from the start, so the reader skips the blocks of other shards.
    """

    def __init__(self, shard: Sequence[FilePartition], parameters: CorpusParameters) -> None:
        if parameters.group_column is not None:
            raise InputError(
                f"{format_parameter_name('group_column')} needs all rows in one process, which "
                f"{format_parameter_name('ray')} rules out. Write the sequences to a file with "
                "`natmal tokenize`, and train on that with --tokenizer space."
            )
        super().__init__([], parameters)
        self._shard = shard

    def _iter_chunks(self) -> Iterator[str]:
        yield "\n"  # gives an empty shard one id
        for partition in self._shard:
            self._partition, self._block_numbers, self.name = (
                partition,
                count(),
                str(partition.path),
            )
            _check_file_size(partition)
            for file in open_inputs(partition.path):
                yield from self._read_input(
                    replace(file, is_explicit=file.is_explicit and partition.is_explicit)
                )

    def _read_file(self, file: InputFile) -> Iterator[str]:
        self._is_partitioned = self._partition.partition_count == 1
        chunks = super()._read_file(file)
        return chunks if self._is_partitioned else self._select_blocks(chunks)

    def _select_blocks(self, chunks: Iterator[str]) -> Iterator[str]:
        for block in self._join_into_blocks(chunks):
            if (
                block
                and next(self._block_numbers) % self._partition.partition_count
                == self._partition.partition_index
            ):
                yield block if block.endswith("\n") else block + "\n"

    def _read_plain_text(self, file: InputFile, chunks: Iterator[str]) -> Iterator[str]:
        if self._is_partitioned or not file.is_on_disk:
            return chunks
        encoding = self._parameters.encoding or detect_encoding(file.sample)
        if codecs.lookup(encoding).name not in _SPLITTABLE_ENCODINGS:
            return chunks
        self._is_partitioned = True
        stream = _StripeReader(file.remainder, self._partition)
        if not (sample := stream.read()):
            return iter(())
        return decode_chunks(
            f"a partition of {file.name}", sample, cast(IO[bytes], stream), encoding, self._logger
        )


def _check_file_size(partition: FilePartition) -> None:
    with translate_read_errors(partition.path):
        size = partition.path.stat().st_size
    if size != partition.size:
        raise InputError(
            f"{partition.path} had {partition.size:,} bytes when training started, but a "
            f"worker finds {size:,}. The file must be identical on every node and must not change."
        )


class _StripeReader:
    """A stream of the byte ranges of a partition. Each range ends with a newline."""

    def __init__(self, file: IO[bytes], partition: FilePartition) -> None:
        self._file, self._size = file, partition.size
        self._chunks = self._iter_chunks(partition)

    def read(self, _size: int = -1) -> bytes:
        return next(self._chunks, b"")

    def _iter_chunks(self, partition: FilePartition) -> Iterator[bytes]:
        stripe_size = max(
            math.ceil(partition.size / partition.partition_count / _STRIPE_COUNT), _MIN_STRIPE_BYTES
        )
        for offset in islice(
            range(0, partition.size, stripe_size),
            partition.partition_index,
            None,
            partition.partition_count,
        ):
            start, end = self._find_boundary(offset), self._find_boundary(offset + stripe_size)
            self._file.seek(start)
            chunk = b"\n"
            for position in range(start, end, CHUNK_BYTES):
                yield (chunk := self._file.read(min(CHUNK_BYTES, end - position)))
            if not chunk.endswith(b"\n"):
                yield b"\n"

    def _find_boundary(self, offset: int) -> int:
        """Return the offset after the next newline, or after white space in a very long line."""
        if not 0 < offset < self._size:
            return min(offset, self._size)
        self._file.seek(offset)
        lookahead = self._file.readline(_MAX_LINE_BYTES)
        if lookahead.endswith(b"\n") or len(lookahead) < _MAX_LINE_BYTES:
            return offset + len(lookahead)
        if b"\r" in lookahead:
            return offset + lookahead.index(b"\r") + 1
        while lookahead and not _SPACE.search(lookahead):
            offset, lookahead = offset + len(lookahead), self._file.read(_MAX_LINE_BYTES)
        return offset + (space.end() if (space := _SPACE.search(lookahead)) else 0)
