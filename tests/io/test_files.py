import errno

import pytest
from xopen import xopen

from natmal.errors import InputError, OutputError
from natmal.io.files import COMPRESSED_SUFFIXES, check_output, open_input, open_output

CONTENT = b"".join(b"line %d\n" % number for number in range(5000))


def read_file(path):
    with open_input(path) as file:
        return file.read()


def write_file(path, content=CONTENT, error=None):
    with open_output(path) as file:
        file.write(content)
        if error:
            raise error


@pytest.mark.parametrize("suffix", COMPRESSED_SUFFIXES)
def test_open_output_selects_compression_by_suffix(tmp_path, suffix):
    write_file(path := tmp_path / f"text{suffix}")
    with xopen(path, "rb") as file:
        assert file.read() == CONTENT != path.read_bytes()


@pytest.mark.parametrize("suffix", COMPRESSED_SUFFIXES)
@pytest.mark.parametrize("name", ["renamed.txt", "renamed.gz"])
def test_open_input_detects_compression_by_content(tmp_path, suffix, name):
    write_file(path := tmp_path / f"text{suffix}")
    assert read_file(path.rename(tmp_path / name)) == CONTENT


def test_open_input_reads_uncompressed_file_with_compressed_suffix(tmp_path):
    (tmp_path / "text.gz").write_bytes(CONTENT)
    assert read_file(tmp_path / "text.gz") == CONTENT


@pytest.mark.parametrize("suffix", COMPRESSED_SUFFIXES)
@pytest.mark.parametrize(
    "corrupt_data",
    [lambda data: data[:-20], lambda data: data[:12] + bytes(40) + data[52:]],
    ids=["truncated", "overwritten"],
)
def test_open_input_reports_corrupt_compressed_file(tmp_path, suffix, corrupt_data):
    write_file(path := tmp_path / f"text{suffix}")
    path.write_bytes(corrupt_data(path.read_bytes()))
    with pytest.raises(InputError, match=f"text{suffix} is corrupt or truncated"):
        read_file(path)


@pytest.mark.parametrize(
    ("error", "expected_type"),
    [(OSError(errno.ENOSPC, "No space"), OutputError), (KeyboardInterrupt(), KeyboardInterrupt)],
)
def test_open_output_removes_temporary_file_on_error(tmp_path, error, expected_type):
    write_file(path := tmp_path / "out", b"old")
    with pytest.raises(expected_type):
        write_file(path, error=error)
    assert path.read_bytes() == b"old"
    assert list(tmp_path.iterdir()) == [path]


def test_open_output_preserves_symlink_and_permissions(tmp_path):
    (target := tmp_path / "target").touch(0o600)
    (link := tmp_path / "link").symlink_to(target)
    write_file(link)
    assert link.is_symlink()
    assert (target.read_bytes(), target.stat().st_mode & 0o777) == (CONTENT, 0o600)


def test_check_output_rejects_hard_link_to_input(tmp_path):
    (corpus := tmp_path / "corpus").touch()
    (tmp_path / "alias").hardlink_to(corpus)
    with pytest.raises(OutputError, match="one of the inputs"):
        check_output(tmp_path / "alias", [corpus])


def test_file_name_can_start_with_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_file("~notes.txt")
    assert read_file("~notes.txt") == (tmp_path / "~notes.txt").read_bytes() == CONTENT


@pytest.mark.parametrize(("name", "message"), [("-", "/dev/stdout"), ("models/", "directory")])
def test_open_output_rejects_path_that_names_no_file(tmp_path, monkeypatch, name, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(OutputError, match=message):
        write_file(name)


def test_open_output_appends_to_open_descriptor(tmp_path):
    write_file(path := tmp_path / "log", b"old ")
    with path.open("ab") as redirected_file:
        write_file(f"/dev/fd/{redirected_file.fileno()}", b"new")
    assert path.read_bytes() == b"old new"
