"""Input files with transparent decompression, atomic output files, and their error messages."""

import os
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from natmal.errors import InputError, OutputError
from natmal.io.atomic_write import check_replaceable, open_replacement, remove_orphans
from natmal.io.compression import get_decompression_errors, open_compressed
from natmal.io.compression import open_decompressed as open_decompressed

type PathLike = str | os.PathLike[str]
COMPRESSED_SUFFIXES = (".gz", ".bz2", ".xz", ".zst")


def expand_user_path(path: PathLike) -> Path:
    """Replace a leading ~ by the home directory.

    Unlike `Path.expanduser`, this accepts a file name such as ~notes.txt, which names no user.
    """
    return Path(os.path.expanduser(path))  # noqa: PTH111


@contextmanager
def open_input(path: PathLike) -> Iterator[BinaryIO]:
    """Open a file for binary reading, and decompress gzip, bzip2, xz or Zstandard content.

    Raises
    ------
    InputError
        If the file cannot be opened, read or decompressed.
    """
    with (
        translate_read_errors(path),
        expand_user_path(path).open("rb") as file,
        open_decompressed(file) as stream,
    ):
        yield stream


@contextmanager
def translate_read_errors(name: PathLike) -> Iterator[None]:
    """Convert read and decompression errors to an `InputError` that names the file `name`."""
    try:
        yield
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise InputError(f"Cannot read {name}: {error.strerror}.") from error
        if isinstance(error, get_decompression_errors()):
            raise InputError(f"{name} is corrupt or truncated: {error}.") from error
        raise


def check_output(path: PathLike, inputs: Iterable[PathLike] = ()) -> None:
    """Validate an output path before a long computation.

    Raises
    ------
    OutputError
        If `path` is not writable, or is the same file as one of `inputs`.
    """
    target = expand_user_path(path)
    with translate_write_errors(path):
        if str(path) == "-":
            raise OutputError("To write to standard output, use the path /dev/stdout instead of -.")
        if target.is_dir() or str(path).endswith("/"):
            raise OutputError(f"Cannot write {path}: it is a directory. Specify a file path.")
        if target.exists():
            sources = (expand_user_path(source) for source in inputs)
            if any(source.exists() and target.samefile(source) for source in sources):
                raise OutputError(f"{path} is one of the inputs. Specify a different output path.")
            if not os.access(target, os.W_OK):
                raise OutputError(f"Cannot write {path}: it is read-only.")
        if not _is_stream(target):
            check_replaceable(target.resolve())


def check_distinct_paths(outputs: Mapping[str, PathLike]) -> None:
    """Raise `OutputError` if two values of `outputs`, which is keyed by flag, are the same file."""
    if len({expand_user_path(path).resolve() for path in outputs.values()}) < len(outputs):
        raise OutputError(f"{' and '.join(outputs)} name one file. Specify distinct paths.")


@contextmanager
def open_output(path: PathLike) -> Iterator[BinaryIO]:
    """Open a binary stream whose content replaces `path` atomically if the block succeeds.

    A suffix in `COMPRESSED_SUFFIXES` selects that compression. A symbolic link is followed. A pipe
    or device is appended to instead of replaced.

    Raises
    ------
    OutputError
        If the output cannot be written. If only the final rename fails, the message names the file
        that holds the complete output.
    """
    check_output(path)
    target = expand_user_path(path)
    with translate_write_errors(path), ExitStack() as stack:
        stream: BinaryIO = stack.enter_context(
            target.open("ab") if _is_stream(target) else open_replacement(target.resolve())
        )
        if (suffix := target.suffix.lower()) in COMPRESSED_SUFFIXES:
            stream = stack.enter_context(open_compressed(stream, suffix.removeprefix(".")))
        yield stream


def create_directory(path: PathLike) -> None:
    """Create a directory and its missing parents, or raise `OutputError`."""
    with translate_write_errors(path):
        expand_user_path(path).mkdir(parents=True, exist_ok=True)


def remove_temporary_files(path: PathLike) -> None:
    """Delete the temporary files of processes that were killed while they wrote `path`."""
    remove_orphans(expand_user_path(path).resolve())


@contextmanager
def translate_write_errors(name: PathLike) -> Iterator[None]:
    """Convert write errors, such as a full disk, to an `OutputError` that names the file `name`."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise OutputError(f"Cannot write {name}: {error.strerror or error}.") from error


def translate_temporary_write_errors() -> AbstractContextManager[None]:
    """Convert write errors to an `OutputError` that names the temporary directory."""
    from tempfile import gettempdir

    return translate_write_errors(f"a temporary file in {gettempdir()} (set TMPDIR to change it)")


def _is_stream(path: Path) -> bool:
    """Return whether `path` is a pipe, a device or a descriptor path such as /dev/stdout."""
    return path.exists() and (not path.is_file() or str(path.parent) in ("/dev", "/dev/fd"))
