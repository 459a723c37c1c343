"""Reading of zip archives, and detection of the system files in an archive or directory."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import PurePosixPath
from typing import IO, TYPE_CHECKING

from natmal.errors import InputError

if TYPE_CHECKING:
    from zipfile import ZipFile, ZipInfo

ZIP_SIGNATURE = b"PK\x03\x04"
_UTF8_NAME_FLAG = 1 << 11  # This bit of `ZipInfo.flag_bits` declares that the name is UTF-8.


@contextmanager
def open_zip(name: str, stream: IO[bytes]) -> Iterator[ZipFile]:
    """Open the seekable `stream` as a zip archive.

    Raises
    ------
    InputError
        If the archive is corrupt or encrypted. The message refers to it as `name`.
    """
    from zipfile import BadZipFile, ZipFile

    try:
        with ZipFile(stream) as archive:
            yield archive
    # zipfile raises RuntimeError for an encrypted member.
    except (BadZipFile, RuntimeError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read the archive {name}: {error}.") from error


def list_zip_members(archive: ZipFile) -> list[tuple[str, ZipInfo]]:
    """Return the decoded name and the entry of each member that is not a directory."""
    members = archive.infolist()
    return [(_decode_member_name(member), member) for member in members if not member.is_dir()]


def is_system_file(path: str) -> bool:
    """Return whether `path` is hidden, or is metadata written by macOS, Windows or Office."""
    return any(
        name in ("__MACOSX", "Thumbs.db", "desktop.ini") or name.startswith((".", "~$"))
        for name in set(PurePosixPath(path).parts) - {".."}
    )


def _decode_member_name(member: ZipInfo) -> str:
    # macOS and Korean Windows do not declare the encoding of names, so zipfile assumes CP437.
    for encoding in () if member.flag_bits & _UTF8_NAME_FLAG else ("utf-8", "euc_kr"):
        with suppress(UnicodeError):
            return member.filename.encode("cp437").decode(encoding)
    return member.filename
