import errno
import fcntl
import os
import subprocess
import sys
from pathlib import Path

import pytest

from natmal.errors import OutputError
from natmal.io.atomic_write import open_replacement, remove_orphans

WRITER_SCRIPT = """
import pathlib, sys
from natmal.io.atomic_write import open_replacement
with open_replacement(pathlib.Path(sys.argv[1])) as file:
    print("ready", flush=True)
    file.write(sys.stdin.buffer.read())
"""


def write_file(path, content=b"new"):
    with open_replacement(path) as file:
        file.write(content)


def start_writer(path):
    """Return a process that has opened `path` and copies its standard input to it."""
    command = [sys.executable, "-c", WRITER_SCRIPT, path]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    assert process.stdout.readline() == b"ready\n"
    return process


def create_orphan(path):
    with start_writer(path) as process:
        process.kill()
    [orphan] = path.parent.glob(".natmal-*.part")
    return orphan


def raise_busy_error(*_):
    raise OSError(errno.EBUSY, "Device or resource busy")


@pytest.mark.parametrize("name", ["model.vec.gz", "모" * 82 + ".vec.gz"], ids=["short", "long"])
def test_failed_rename_keeps_output_under_visible_name(tmp_path, monkeypatch, name):
    write_file(path := tmp_path / name, b"old")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", raise_busy_error)
        with pytest.raises(OutputError, match="Device or resource busy") as error_info:
            write_file(path)
    [recovery_path] = set(tmp_path.iterdir()) - {path}
    assert str(recovery_path) in str(error_info.value)
    assert recovery_path.match("recovered-*.vec.gz")
    assert path.read_bytes() == b"old"

    os.utime(recovery_path, (0, 0))
    write_file(path, b"later")
    assert recovery_path.read_bytes() == b"new"


def test_failed_recovery_keeps_and_names_temporary_file(tmp_path, monkeypatch):
    monkeypatch.setattr(Path, "replace", raise_busy_error)
    monkeypatch.setattr(Path, "rename", raise_busy_error)
    with pytest.raises(OutputError) as error_info:
        write_file(tmp_path / "model")
    [temporary_path] = tmp_path.iterdir()
    assert str(temporary_path) in str(error_info.value)
    assert temporary_path.read_bytes() == b"new"


def test_file_is_synced_before_rename_and_directory_after(tmp_path, monkeypatch):
    path, calls = tmp_path / "model", []
    monkeypatch.setattr(
        os, "fsync", lambda descriptor: calls.append((os.fstat(descriptor).st_ino, path.exists()))
    )
    write_file(path)
    assert calls == [(path.stat().st_ino, False), (tmp_path.stat().st_ino, True)]


def test_write_removes_orphan_of_same_output(tmp_path):
    create_orphan(path := tmp_path / "model")
    write_file(path)
    assert list(tmp_path.iterdir()) == [path]


def test_write_removes_orphan_of_other_output_only_when_old(tmp_path):
    orphan = create_orphan(tmp_path / "other")
    write_file(tmp_path / "model")
    assert orphan.exists()
    os.utime(orphan, (0, 0))
    write_file(tmp_path / "model")
    assert not orphan.exists()


def test_write_keeps_temporary_file_of_running_process(tmp_path):
    with start_writer(path := tmp_path / "model") as process:
        os.utime(next(tmp_path.iterdir()), (0, 0))
        write_file(path)
        process.communicate(b"last")
    assert (process.returncode, path.read_bytes()) == (0, b"last")


def test_temporary_file_stays_locked_until_rename(tmp_path, monkeypatch):
    def replace_after_cleanup(source, target):
        remove_orphans(target)
        source.rename(target)

    monkeypatch.setattr(Path, "replace", replace_after_cleanup)
    write_file(path := tmp_path / "model")
    assert path.read_bytes() == b"new"


def test_write_retries_if_temporary_file_is_removed_before_lock(tmp_path, monkeypatch):
    def remove_before_lock(*_):
        monkeypatch.undo()
        remove_orphans(path)
        assert list(tmp_path.iterdir()) == []

    monkeypatch.setattr(fcntl, "flock", remove_before_lock)
    write_file(path := tmp_path / "model")
    assert path.read_bytes() == b"new"


def test_write_without_lock_support_keeps_other_temporary_files(tmp_path, monkeypatch):
    orphan = create_orphan(path := tmp_path / "model")
    monkeypatch.setattr(fcntl, "flock", raise_busy_error)
    write_file(path)
    assert set(tmp_path.iterdir()) == {path, orphan}
