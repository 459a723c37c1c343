"""Sequential binary input whose format is detected from its first bytes."""

import codecs
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from typing import IO

import numpy as np

from natmal.errors import InputError
from natmal.io.archives import ZIP_SIGNATURE, is_system_file, list_zip_members, open_zip
from natmal.io.files import PathLike, expand_user_path, open_input
from natmal.io.mapped_file import MappedFile

HEAD_BYTES = 1 << 20
# A smaller file is read into memory, where a later write to the file cannot affect it.
MMAP_THRESHOLD_BYTES = 256 << 20

_LFS_POINTER = re.compile(rb"version https://git-lfs\.github\.com/spec/v1\r?\n")


class BinarySource:
    """A binary stream with a buffered head, which is read once from start to end.

    Parameters
    ----------
    path : path-like
        The file that `stream` was opened from.
    stream : binary file
        The decompressed content of the file.
    mmap : bool or None, default=None
        Whether `rest` memory-maps an uncompressed file. None maps a file that is larger than
        `MMAP_THRESHOLD_BYTES`.

    Attributes
    ----------
    name : str
        Name of the file in error messages.
    head : bytes
        The first `HEAD_BYTES` bytes of the content.
    mapped_file : MappedFile or None
        The memory map, if `rest` created one.
    """

    def __init__(self, path: PathLike, stream: IO[bytes], mmap: bool | None = None) -> None:
        self.name = str(path)
        self.head = stream.read(HEAD_BYTES)
        self.mapped_file: MappedFile | None = None
        self._path = expand_user_path(path)
        self._mmap = mmap
        self._unread_head = BytesIO(self.head)
        self._stream = stream

    def read(self, size: int) -> bytes:
        """Return the next `size` bytes, starting with the head, or fewer at the end of input."""
        data = self._unread_head.read(size)
        return data + self._stream.read(size - len(data))

    def read_remaining(self, position: int, max_size: int) -> memoryview:
        """Return up to `max_size` remaining bytes. `position` must be the current read offset."""
        if self._path.is_file():
            with self._path.open("rb") as file:
                if file.read(len(self.head)) == self.head:  # neither compressed nor transcoded
                    file_size = os.fstat(file.fileno()).st_size
                    if file_size > MMAP_THRESHOLD_BYTES if self._mmap is None else self._mmap:
                        self.mapped_file = MappedFile(self.name, file)
                        return self.mapped_file.data[position : position + max_size]
                    # Unlike a bytearray, a NumPy buffer is not zeroed and uses huge pages.
                    buffer = np.empty(max(0, min(max_size, file_size - position)), np.uint8).data
                    file.seek(position)
                    return buffer[: file.readinto(buffer)].toreadonly()
        data = bytearray()
        while block := self.read(min(HEAD_BYTES, max_size - len(data))):
            data += block
        return memoryview(data).toreadonly()

    def create_truncation_error(self) -> InputError:
        """Return the error for truncated content."""
        return InputError(f"{self.name} is truncated. Copy or download it again.")


@contextmanager
def open_source(path: PathLike, mmap: bool | None = None) -> Iterator[BinarySource]:
    """Open a file that may be compressed, UTF-16 text, or the only member of a zip archive.

    Parameters
    ----------
    path : path-like
        The file to open.
    mmap : bool or None, default=None
        See `BinarySource`.

    Yields
    ------
    BinarySource
        The decompressed content. UTF-16 is transcoded to UTF-8.

    Raises
    ------
    InputError
        If the file is unreadable, a Git LFS pointer, or a zip archive of several files.
    """
    with open_input(path) as stream:
        source = BinarySource(path, stream, mmap)
        if _LFS_POINTER.match(source.head):
            raise InputError(
                f"{path} is a Git LFS pointer, not the file that it refers to. Run `git lfs pull` "
                "in its repository, or download the file itself."
            )
        if source.head.startswith(ZIP_SIGNATURE):
            with _open_only_member(path, stream) as member:
                yield BinarySource(path, member)
        elif source.head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            with _transcode_utf16(source) as transcoded:
                yield BinarySource(path, transcoded)
        else:
            yield source


@contextmanager
def _transcode_utf16(source: BinarySource) -> Iterator[IO[bytes]]:
    from tempfile import TemporaryFile

    with TemporaryFile() as transcoded:
        blocks = iter(lambda: source.read(HEAD_BYTES), b"")
        try:
            transcoded.writelines(map(str.encode, codecs.iterdecode(blocks, "utf-16")))
        except UnicodeError as error:
            raise InputError(f"{source.name} is UTF-16 that is corrupt or truncated.") from error
        transcoded.seek(0)
        yield transcoded


@contextmanager
def _open_only_member(path: PathLike, stream: IO[bytes]) -> Iterator[IO[bytes]]:
    with open_zip(str(path), stream) as archive:
        members = {
            name: member for name, member in list_zip_members(archive) if not is_system_file(name)
        }
        if len(members) != 1:
            raise InputError(
                f"{path} is a zip of {len(members)} files "
                f"({', '.join(list(members)[:8])}). Extract the one to load."
            )
        with archive.open(members.popitem()[1]) as member_stream:
            yield member_stream
