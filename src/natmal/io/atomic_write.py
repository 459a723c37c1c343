"""Atomic replacement of a file by a temporary file in the same directory.

A writer locks its temporary file until the rename. The operating system releases the lock of a
killed process, so an unlocked temporary file is an orphan.
"""

import os
import re
import shutil
import sys
import time
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from natmal.errors import OutputError
from natmal.utils.signals import allow_immediate_exit

if sys.platform != "win32":  # Windows needs no lock, because it cannot delete an open file.
    import fcntl

_TEMPORARY_NAME = re.compile(r"\.natmal-[0-9a-f]{16}\.part")
# Some network file systems do not share locks between hosts, so an unlocked temporary file of a
# different output may belong to a running job. It is an orphan only after this time without writes.
_ORPHAN_AGE_SECONDS = 24 * 60 * 60
# At 4 bytes per character, a recovery name stays below the common limit of 255 bytes.
_MAX_RECOVERY_NAME_CHARACTERS = 56


@contextmanager
def open_replacement(target: Path) -> Iterator[BinaryIO]:
    """Yield a temporary file, and rename it to `target` if the block succeeds.

    Raises
    ------
    OutputError
        If only the rename fails. The message names the file that holds the complete output.
    """
    remove_orphans(target)
    with allow_immediate_exit(False), _create_temporary_file(target) as (temporary_path, file):
        try:
            with file:
                if target.exists():
                    shutil.copymode(target, temporary_path)
                yield file
                file.flush()
                os.fsync(file.fileno())
            _rename_or_recover(temporary_path, target)
        except _RenameError:
            raise
        except BaseException:
            temporary_path.unlink(missing_ok=True)
            raise


def check_replaceable(target: Path) -> None:
    """Raise OSError unless a temporary file can be created in the directory of `target`."""
    with _create_temporary_file(target) as (temporary_path, file):
        file.close()
        temporary_path.unlink(missing_ok=True)


def remove_orphans(target: Path) -> None:
    """Delete the temporary files that killed processes left in the directory of `target`.

    Files that cannot be listed, locked or deleted are skipped.
    """
    prefix = _get_temporary_prefix(target)
    with suppress(OSError):
        for name in filter(_TEMPORARY_NAME.fullmatch, os.listdir(target.parent)):  # noqa: PTH208
            path = target.parent / name
            with suppress(OSError):
                is_old = time.time() - path.stat().st_mtime > _ORPHAN_AGE_SECONDS
                if (is_old or name.startswith(prefix)) and path.is_file(follow_symlinks=False):
                    _remove_if_unlocked(path)


class _RenameError(OutputError):
    """The output is complete, but is not at the requested path."""


def _rename_or_recover(temporary_path: Path, target: Path) -> None:
    try:
        temporary_path.replace(target)
    except OSError as error:
        # The name keeps the suffixes of `target`, and `remove_orphans` does not match it.
        name_suffix = target.name[-_MAX_RECOVERY_NAME_CHARACTERS:]
        recovery_path = target.with_name(f"recovered-{os.urandom(4).hex()}-{name_suffix}")
        try:
            temporary_path.rename(recovery_path)
            remedy = f"The complete output was saved as {recovery_path}."
        except OSError:
            if not temporary_path.exists():
                raise error from None
            remedy = (
                f"The complete output is in the temporary file {temporary_path}. "
                "Copy it before the next run, which deletes that file."
            )
        raise _RenameError(f"Cannot replace {target}: {error.strerror}. {remedy}") from error
    finally:
        _sync_directory(target.parent)


def _sync_directory(directory: Path) -> None:
    """Make a rename durable. Windows and some file systems cannot sync a directory."""
    with suppress(OSError):
        descriptor = os.open(directory, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


@contextmanager
def _create_temporary_file(target: Path) -> Iterator[tuple[Path, BinaryIO]]:
    """Yield the path and stream of a new file, which stays locked even if the stream is closed."""
    while True:
        path = target.with_name(f"{_get_temporary_prefix(target)}{os.urandom(4).hex()}.part")
        with ExitStack() as stack:
            file = stack.enter_context(path.open("xb"))
            if sys.platform != "win32":
                stack.callback(os.close, lock_descriptor := os.dup(file.fileno()))
                with suppress(OSError):  # A file system without locks also prevents the removal.
                    fcntl.flock(lock_descriptor, fcntl.LOCK_EX)
            if path.exists():  # Another process can remove the file before it is locked.
                yield path, file
                return


def _remove_if_unlocked(path: Path) -> None:
    with ExitStack() as stack:
        if sys.platform != "win32":
            fcntl.flock(stack.enter_context(path.open("rb")), fcntl.LOCK_SH | fcntl.LOCK_NB)
        path.unlink()


def _get_temporary_prefix(target: Path) -> str:
    # The name is hashed because it may already have the maximum length.
    return f".natmal-{zlib.crc32(os.fsencode(target.name)):08x}"
