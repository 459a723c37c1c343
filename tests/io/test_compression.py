import errno
import gc
import io
import random
import struct
import sys
from compression import zstd

import numpy as np
import pytest

from natmal.io.compression import open_compressed, open_decompressed

FORMAT_NAMES = ["gz", "bz2", "xz", "zst"]


class LimitedFile(io.BytesIO):
    """A file on a disk with `capacity` free bytes."""

    def __init__(self, capacity):
        self.capacity = capacity

    def write(self, data):
        if self.tell() + len(data) > self.capacity:
            raise OSError(errno.ENOSPC, "No space left on device")
        return super().write(data)


def write_random_blocks(file, format_name, block_size, block_count):
    rng = random.Random(0)
    with open_compressed(file, format_name) as stream:
        for _ in range(block_count):
            stream.write(rng.randbytes(block_size))


@pytest.mark.parametrize("magic_number", [0x184D2A50, 0x184D2A5F])
@pytest.mark.parametrize("wrap_stream", [io.BufferedReader, lambda stream: stream])
def test_open_decompressed_reads_zstandard_with_skippable_frames(magic_number, wrap_stream):
    # Like pzstd, precede each data frame by a skippable frame that holds its size.
    frames = map(zstd.compress, [b"first\n", b"second\n"])
    data = b"".join(struct.pack("<III", magic_number, 4, len(frame)) + frame for frame in frames)
    assert open_decompressed(wrap_stream(io.BytesIO(data))).read() == b"first\nsecond\n"


@pytest.mark.parametrize("text", [b"", b"BZh is a name", b"P*M is a product"])
def test_open_decompressed_passes_through_text_that_resembles_signature(text):
    assert open_decompressed(io.BytesIO(text)).read() == text


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
@pytest.mark.parametrize("capacity", [0, 5000])
@pytest.mark.parametrize(("block_size", "block_count"), [(1000, 10), (1000, 100), (1000, 600)])
def test_open_compressed_reports_full_disk_once(
    monkeypatch, format_name, capacity, block_size, block_count
):
    unraisable_errors = []
    monkeypatch.setattr(sys, "unraisablehook", unraisable_errors.append)
    with pytest.raises(OSError, match="No space"):
        write_random_blocks(LimitedFile(capacity), format_name, block_size, block_count)
    gc.collect(1)
    assert unraisable_errors == []


@pytest.mark.parametrize("format_name", FORMAT_NAMES)
def test_open_compressed_compresses_array_saved_by_numpy(tmp_path, format_name):
    # NumPy writes directly to the descriptor of a buffered stream that exposes one.
    path = tmp_path / "array"
    with path.open("wb") as file, open_compressed(file, format_name) as stream:
        np.save(stream, np.arange(100))
    with path.open("rb") as file:
        assert np.load(io.BytesIO(open_decompressed(file).read())).tolist() == list(range(100))
