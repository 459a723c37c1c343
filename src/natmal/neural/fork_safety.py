"""Thread counts that are safe after `os.fork`. This module does not import PyTorch.

GNU OpenMP keeps a pool of threads, which a forked child does not inherit. If the parent has run a
parallel region, the child deadlocks in its first one. Single-threaded operations bypass the pool.
"""

import os
import sys

_has_inherited_torch = False


def limit_threads_after_fork(thread_count: int) -> int:
    """Return 1 if this process was forked after PyTorch was imported, else `thread_count`."""
    return 1 if _has_inherited_torch else thread_count


def _record_fork() -> None:
    global _has_inherited_torch
    _has_inherited_torch = "torch" in sys.modules


if sys.platform != "win32":
    os.register_at_fork(after_in_child=_record_fork)
