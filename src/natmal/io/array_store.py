"""Arrays that stay in memory up to a budget, and spill to a temporary file beyond it."""

import os
import tempfile
import threading
import weakref
from contextlib import ExitStack
from functools import cached_property
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from natmal.io.files import translate_temporary_write_errors


class ArrayHandle(Protocol):
    """A one-dimensional array in memory or on disk. Slicing returns an array in memory."""

    def __getitem__(self, span: slice, /) -> NDArray[Any]: ...


class SpillableArrayStore(ExitStack):
    """A thread-safe array store. Its file is anonymous, so it never outlives the process."""

    def __init__(self, budget_bytes: float) -> None:
        super().__init__()
        self._budget_bytes = budget_bytes
        self._resident = weakref.WeakValueDictionary[int, NDArray[Any]]()
        self._lock = threading.Lock()

    def put(self, array: NDArray[Any]) -> ArrayHandle:
        """Return `array` itself if it fits the budget, and otherwise a handle to a spilled copy."""
        with self._lock:
            resident_bytes = sum(resident.nbytes for resident in self._resident.values())
            if array.nbytes + resident_bytes <= self._budget_bytes:
                self._resident[id(array)] = array
                return array
            with translate_temporary_write_errors():
                offset = self._file.seek(0, os.SEEK_END)
                self._file.write(array.data)
                self._file.flush()
            return _SpilledArray(self, offset, len(array), array.dtype)

    def read_into(self, array: NDArray[Any], offset: int) -> None:
        """Fill `array` from the file. Mapping it instead would add to the resident memory."""
        with self._lock:
            self._file.seek(offset)
            self._file.readinto(array.data)

    @cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        self.callback(file.raw.close)  # After a full disk, closing `file` would flush it again.
        return file


class _SpilledArray:
    def __init__(
        self, store: SpillableArrayStore, offset: int, length: int, dtype: np.dtype[Any]
    ) -> None:
        self._store, self._offset, self._length, self._dtype = store, offset, length, dtype

    def __getitem__(self, span: slice) -> NDArray[Any]:
        start, stop, _ = span.indices(self._length)
        array = np.empty(stop - start, self._dtype)
        self._store.read_into(array, self._offset + start * array.itemsize)
        return array
