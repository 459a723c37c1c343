"""Ids in a temporary file, so that memory grows with the vocabulary and not with the corpus."""

import mmap
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator

import numpy as np

from natmal.io.files import translate_temporary_write_errors
from natmal.utils.arrays import Array
from natmal.utils.parallel import run_pipeline

IDS_PER_BLOCK = 1 << 18


class TemporaryIdArray:
    """An int32 array in a temporary file, which is written once and then read in blocks.

    Parameters
    ----------
    blocks : iterable
        The content, in order.
    thread_count : int
        With two or more, conversion and writing overlap with the production of blocks.
    convert : callable, default=numpy.asarray
        Returns the ids of a block.
    """

    def __init__[Block](
        self,
        blocks: Iterable[Block],
        thread_count: int,
        convert: Callable[[Block], Array] = np.asarray,
    ) -> None:
        with translate_temporary_write_errors():
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, self._file.raw.close)
        self._length = 0
        run_pipeline(blocks, lambda block: self._append_ids(convert(block)), thread_count)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[Array]:
        """Yield blocks of ids. They are read because mapped pages would add to resident memory."""
        self._file.seek(0)
        for start in range(0, self._length, IDS_PER_BLOCK):
            block = np.empty(min(IDS_PER_BLOCK, self._length - start), np.int32)
            self._file.readinto(block.data)
            yield block

    def memory_map(self) -> Array:
        """Return the whole array, memory-mapped and writable."""
        return np.frombuffer(mmap.mmap(self._file.fileno(), 0), np.int32)

    def _append_ids(self, ids: Array) -> None:
        with translate_temporary_write_errors():
            self._file.write(ids.data)
            self._file.flush()
        self._length += len(ids)
