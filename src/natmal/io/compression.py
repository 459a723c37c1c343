"""Streams that compress or decompress gzip, bzip2, xz and Zstandard."""

import io
import lzma
import re
import sys
import zlib
from collections.abc import Buffer, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

# The group names are the format names of xopen. A Zstandard stream starts with a data frame or,
# as pzstd writes it, with one of the 16 skippable frame types (RFC 8878, section 3.1).
_SIGNATURE = re.compile(
    rb"(?P<gz>\x1f\x8b)|(?P<bz2>BZh[1-9])|(?P<xz>\xfd7zXZ)"
    rb"|(?P<zst>\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18)"
)
_MAX_SIGNATURE_BYTES = 5


def open_decompressed(stream: BinaryIO) -> BinaryIO:
    """Return a decompressing reader of `stream`, or `stream` itself if it is not compressed.

    The content determines the format. `stream` must be seekable or have a `peek` method.
    """
    if hasattr(stream, "peek"):
        prefix = stream.peek(_MAX_SIGNATURE_BYTES)
    else:
        prefix = stream.read(_MAX_SIGNATURE_BYTES)
        stream.seek(-len(prefix), io.SEEK_CUR)
    if not (match := _SIGNATURE.match(prefix)):
        return stream
    from xopen import xopen  # This import would add 10% to the duration of a query.

    return xopen(stream, "rb", threads=0, format=match.lastgroup)


@contextmanager
def open_compressed(file: BinaryIO, format_name: str) -> Iterator[BinaryIO]:
    """Yield a stream that compresses into `file` as "gz", "bz2", "xz" or "zst"."""
    from xopen import xopen

    sink = _DeferredErrorWriter(file)
    with xopen(cast(BinaryIO, sink), "wb", threads=0, format=format_name) as compressor:
        try:
            yield compressor
        finally:
            sink.is_deferring = True
    if sink.error:
        raise sink.error


def get_decompression_errors() -> tuple[type[Exception], ...]:
    """Return the exception types that the imported decompressors raise for corrupt input."""
    error_names = {
        "isal.isal_zlib": "error",
        "zlib_ng.zlib_ng": "error",
        "compression.zstd": "ZstdError",
        "tarfile": "TarError",
        "zipfile": "BadZipFile",
    }
    imported_errors = [
        getattr(sys.modules[module_name], error_name)
        for module_name, error_name in error_names.items()
        if module_name in sys.modules
    ]
    return (OSError, EOFError, lzma.LZMAError, zlib.error, *imported_errors)


class _DeferredErrorWriter(io.RawIOBase):
    """Forwards writes to a file until one fails, and stores that error.

    If a write fails during `GzipFile.close`, the compressor keeps its buffered data and prints a
    traceback when it is garbage-collected. No error is raised while `is_deferring` is true.
    """

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.error: OSError | None = None
        self.is_deferring = False

    def writable(self) -> bool:
        return True

    def write(self, data: Buffer) -> int:
        if not self.error:
            try:
                self._file.write(data)
            except OSError as error:
                self.error = error
        if self.error and not self.is_deferring:
            raise self.error
        return memoryview(data).nbytes
