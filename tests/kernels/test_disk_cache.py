import errno
from pathlib import Path

import pytest

from natmal.kernels.disk_cache import DiskCache


@pytest.mark.parametrize(
    "corrupt_data",
    [lambda data: b"", lambda data: data[:-1], lambda data: data[:-1] + b"?"],
    ids=["empty", "truncated", "modified"],
)
def test_corrupt_entry_is_miss_until_rewritten(tmp_path, corrupt_data):
    cache, path = DiskCache([tmp_path]), tmp_path / "entry"
    cache.write_entry("entry", b"machine code")
    path.write_bytes(corrupt_data(path.read_bytes()))
    assert cache.read_entry("entry") is None
    cache.write_entry("entry", b"machine code")
    assert cache.read_entry("entry") == b"machine code"


def test_unwritable_directory_falls_back_to_next(tmp_path, caplog):
    (tmp_path / "file").touch()
    cache = DiskCache([tmp_path / "file" / "cache", tmp_path / "user"])
    cache.write_entry("entry", b"machine code")
    assert cache.read_entry("entry") == b"machine code"
    assert not caplog.records


def test_full_disk_logs_one_warning_and_leaves_no_file(tmp_path, monkeypatch, caplog):
    def write_to_full_disk(path, _):
        path.touch()
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", write_to_full_disk)
    cache = DiskCache([tmp_path])
    cache.write_entry("first", b"machine code")
    cache.write_entry("second", b"machine code")
    assert list(tmp_path.iterdir()) == []
    [message] = caplog.messages
    assert f"{tmp_path} (No space left on device)" in message
