"""The input files of a path: a file, a directory, an archive, or standard input."""

import io
import os
import sys
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import IO, Any

from natmal.errors import InputError
from natmal.io.archives import ZIP_SIGNATURE, is_system_file, list_zip_members, open_zip
from natmal.io.encoding import CHUNK_BYTES, SAMPLE_BYTES
from natmal.io.files import (
    COMPRESSED_SUFFIXES,
    PathLike,
    expand_user_path,
    open_decompressed,
    open_input,
    translate_read_errors,
    translate_temporary_write_errors,
)

STANDARD_INPUT = Path("-")
_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET = (b"ustar\0", b"ustar  \0"), 257
_OFFICE_PARTS = {"[Content_Types].xml", "mimetype"}


@dataclass
class InputFile:
    """An open, decompressed file. `sample` has its first bytes, and `rest` reads the others."""

    name: str
    sample: bytes
    remainder: IO[bytes]
    is_explicit: bool  # passed by the user, as opposed to a member of a directory or an archive

    @property
    def suffix(self) -> str:
        stem, _, suffix = self.name.lower().rpartition(".")
        return stem.rpartition(".")[2] if f".{suffix}" in COMPRESSED_SUFFIXES else suffix

    @property
    def is_on_disk(self) -> bool:
        """Whether `rest` reads a regular file directly, without an archive or decompression."""
        return (
            isinstance(getattr(self.remainder, "raw", None), io.FileIO)
            and self.remainder.seekable()
        )


def list_input_files(paths: Iterable[PathLike]) -> list[Path]:
    """Return the files that reading `paths` would open. Raise `InputError` for a missing path."""
    files = []
    for path in map(Path, paths):
        if path != STANDARD_INPUT:
            expanded_path = expand_user_path(path)
            with translate_read_errors(path):
                expanded_path.stat()
            files += _list_directory_files(expanded_path) if expanded_path.is_dir() else [path]
    return files


def format_path(path: PathLike) -> str:
    return "standard input" if Path(path) == STANDARD_INPUT else str(path)


def open_inputs(path: PathLike) -> Iterator[InputFile]:
    """Yield the files at `path`. Each stays open until the iterator advances."""
    path = Path(path)
    if path == STANDARD_INPUT:
        with translate_read_errors(name := format_path(path)):
            yield from _iter_stream_files(name, open_decompressed(sys.stdin.buffer), True)
        return
    for file in list_input_files([path]):
        with open_input(file) as stream:
            yield from _iter_stream_files(str(file), stream, file == path)


def _list_directory_files(root: Path) -> list[Path]:
    """Return the files under `root` in name order. A linked directory is visited once."""
    files, visited, stack = [], set(), [root]
    while stack:
        directory = stack.pop()
        if (resolved_path := directory.resolve()) not in visited:
            visited.add(resolved_path)
            with translate_read_errors(directory), os.scandir(directory) as listing:
                entries = [entry for entry in listing if not _is_ignored(entry.name)]
                entries.sort(key=lambda entry: entry.name)
                files += [directory / entry.name for entry in entries if entry.is_file()]
                stack += [directory / entry.name for entry in reversed(entries) if entry.is_dir()]
    if not files:
        raise InputError(f"The directory {root} contains no files.")
    return files


def _is_ignored(name: str) -> bool:
    """Return whether `name` is a system file, or a model or checkpoint beside its corpus."""
    return is_system_file(name) or name.endswith(".safetensors")


def _iter_stream_files(name: str, stream: IO[bytes], is_explicit: bool) -> Iterator[InputFile]:
    file = InputFile(name, stream.read(SAMPLE_BYTES), stream, is_explicit)
    if file.sample.startswith((ZIP_SIGNATURE, b"PK\x05\x06")):
        yield from _iter_zip_files(file)
    elif file.sample.startswith(_TAR_SIGNATURES, _TAR_SIGNATURE_OFFSET):
        yield from _iter_tar_files(file)
    else:
        yield file


def _iter_zip_files(file: InputFile) -> Iterator[InputFile]:
    with open_seekable(file) as stream, open_zip(file.name, stream) as archive:
        if _OFFICE_PARTS.intersection(archive.namelist()):
            stream.seek(len(file.sample))
            yield InputFile(file.name, file.sample, stream, file.is_explicit)
        else:
            yield from _open_members(file.name, list_zip_members(archive), archive.open)


def _iter_tar_files(file: InputFile) -> Iterator[InputFile]:
    import tarfile

    with open_seekable(file) as stream, tarfile.TarFile(fileobj=stream) as archive:
        members = [(member.name, member) for member in archive if member.isfile() or member.islnk()]
        yield from _open_members(file.name, members, archive.extractfile)


def _open_members(
    archive_name: str, members: Iterable[tuple[str, Any]], open_member: Callable[[Any], Any]
) -> Iterator[InputFile]:
    for name, member in sorted(members, key=lambda item: item[0]):
        if not _is_ignored(name):
            with open_member(member) as raw_stream:
                stream = open_decompressed(raw_stream)
                full_name = f"{archive_name}/{PurePosixPath(name)}"
                yield InputFile(full_name, stream.read(SAMPLE_BYTES), stream, False)


@contextmanager
def open_seekable(file: InputFile) -> Iterator[IO[bytes]]:
    """Open `file` at offset 0. Compressed or piped content is copied to a temporary file."""
    if file.is_on_disk:
        file.remainder.seek(0)
        yield file.remainder
        return
    with tempfile.TemporaryFile() as copy:
        for chunk in chain([file.sample], iter(lambda: file.remainder.read(CHUNK_BYTES), b"")):
            with translate_temporary_write_errors():
                copy.write(chunk)
        copy.seek(0)
        yield copy
