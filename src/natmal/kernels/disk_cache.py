"""The files of the kernel cache. Any error while reading an entry is a cache miss.

Each entry is one file, which is named after its key, written atomically and checksummed. There is
no shared index, so concurrent processes need no lock.
"""

import hashlib
import logging
import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_logger = logging.getLogger(__name__)


class DiskCache:
    """Byte strings stored under file names.

    Parameters
    ----------
    directories : sequence of Path
        Entries are read from any of these directories, and written to the first writable one.
    """

    def __init__(self, directories: Sequence[Path]) -> None:
        self._directories = directories
        self._has_warned = False

    def read_entry(self, name: str) -> bytes | None:
        """Return the first intact entry called `name`, or None."""
        for directory in self._directories:
            with suppress(OSError):
                content = (directory / name).read_bytes()
                checksum, payload = content[:_CHECKSUM_BYTES], content[_CHECKSUM_BYTES:]
                if hashlib.sha256(payload).digest() == checksum:
                    return payload
        return None

    def write_entry(self, name: str, payload: bytes) -> None:
        """Store `payload` as `name`. If no directory is writable, log one warning."""
        failures = []
        for directory in self._directories:
            temporary_path = directory / f"{name}.{os.urandom(4).hex()}.tmp"
            try:
                directory.mkdir(parents=True, exist_ok=True)
                temporary_path.write_bytes(hashlib.sha256(payload).digest() + payload)
                temporary_path.replace(directory / name)
                return
            except OSError as error:
                failures.append(f"{directory} ({error.strerror})")
            finally:
                with suppress(OSError):
                    temporary_path.unlink()
        if not self._has_warned:
            self._has_warned = True
            _logger.warning(
                "Cannot cache the compiled kernels in %s, so the next run will compile them again. "
                "Set NUMBA_CACHE_DIR to a writable directory.",
                " or ".join(failures),
            )
