"""A memory-mapped input file that detects in-place modification."""

import mmap
import os
import weakref
from collections.abc import Callable
from time import monotonic
from typing import Any, BinaryIO

import numpy as np

from natmal.errors import InputError
from natmal.utils.arrays import Array

_POLL_INTERVAL_SECONDS = 1e-3


class MappedFile:
    """A read-only memory map, with the checks that must precede reads from it.

    Overwriting a mapped file in place, as `cp` does, changes the mapped arrays, and reading beyond
    its new end raises SIGBUS. Replacing the file by a rename does not affect the map.

    Parameters
    ----------
    name : str
        Name of the file in error messages.
    file : BinaryIO
        The open file. The caller may close it afterward.

    Attributes
    ----------
    data : memoryview
        The content of the file.
    """

    def __init__(self, name: str, file: BinaryIO) -> None:
        self._name = name
        self._descriptor = os.dup(file.fileno())
        weakref.finalize(self, os.close, self._descriptor)
        self._initial_status = self._read_status()
        self._next_poll_time = 0.0
        self._deferred_checks: list[tuple[Array, Callable[[], None]]] = []
        self.data = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))

    def check_unmodified(self) -> None:
        """Raise `InputError` if the size or modification time of the file has changed."""
        if self._read_status() != self._initial_status:
            raise InputError(
                f"{self._name} was modified while it was memory-mapped. Load it again. To update "
                "a file that is in use, replace it by a rename (mv), or load it with mmap=False."
            )

    def poll_unmodified(self) -> None:
        """Call `check_unmodified` at most once per millisecond.

        This is for single-row lookups, which take less time than the system call.
        """
        if (now := monotonic()) >= self._next_poll_time:
            self.check_unmodified()
            self._next_poll_time = now + _POLL_INTERVAL_SECONDS

    def defer_check(self, tensor: Array, check: Callable[[], None]) -> None:
        """Register `check`, which reads all of `tensor`, to be run by `verify_tensor`."""
        self._deferred_checks.append((tensor, check))

    def verify_tensor(self, array: Array) -> None:
        """Run the deferred check of the tensor that `array` covers completely, if there is one."""
        self.check_unmodified()
        for tensor, check in self._deferred_checks:
            if tensor.nbytes == array.nbytes and np.may_share_memory(tensor, array):
                check()

    def __reduce__(self) -> tuple[Any, ...]:
        # Pickling and deep copying copy the arrays into memory, so the copy has no mapped file.
        return type(None), ()

    def _read_status(self) -> tuple[int, int]:
        status = os.fstat(self._descriptor)
        return status.st_size, status.st_mtime_ns
