"""Every use of Numba's private interfaces, with a fallback to the public ones.

The private interfaces disable reference counting, and load cached machine code without importing
Numba's compiler, which takes longer than training on a small file. If a Numba release lacks one of
them, kernels are compiled with `njit(cache=True)`, which is correct but slower.
"""

import hashlib
import inspect
import logging
import os
import pickle
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
from llvmlite import ir
from numba.extending import intrinsic

from natmal.kernels.disk_cache import DiskCache

_PUBLIC_OPTIONS = {"nogil": True, "error_model": "numpy"}
# Without reference counting (_nrt), loops are faster but cannot allocate, so callers pass buffers.
_PRIVATE_OPTIONS = {"_nrt": False, "no_cfunc_wrapper": True}
_PRIVATE_INLINE_OPTIONS = {**_PRIVATE_OPTIONS, "no_cpython_wrapper": True}

try:
    from numba.core.caching import NullCache
    from numba.core.codegen import JITCPUCodegen
    from numba.core.compiler import CompileResult
    from numba.core.cpu import CPUTargetOptions
    from numba.core.serialize import dumps
    from numba.misc.appdirs import user_cache_dir

    _HAS_PRIVATE_INTERFACES = all(
        hasattr(owner, name)
        for owner, names in [
            (numba.njit(lambda: None), ["_cache"]),
            (NullCache, ["load_overload", "save_overload"]),
            (JITCPUCodegen, ["magic_tuple"]),
            (CompileResult, ["_reduce", "_rebuild"]),
            (CPUTargetOptions, list(_PRIVATE_INLINE_OPTIONS)),
        ]
        for name in names
    )
except ImportError:
    _HAS_PRIVATE_INTERFACES = False

_PACKAGE_DIRECTORY = Path(__file__).parent
# A kernel inlines functions from other files, so the cache key covers every file of this package.
_SOURCE_DIGEST = hashlib.sha256(
    b"".join(path.read_bytes() for path in sorted(_PACKAGE_DIRECTORY.glob("*.py")))
).hexdigest()[:16]
_logger = logging.getLogger(__name__)


def compile_cached(function: Callable[..., Any]) -> Any:
    """Return a dispatcher that Python can call, and whose machine code is cached on disk."""
    if _HAS_PRIVATE_INTERFACES:
        dispatcher = numba.njit(**_PUBLIC_OPTIONS, **_PRIVATE_OPTIONS)(function)
        dispatcher._cache = _KernelCache(function)
        return dispatcher
    # Numba's cache is keyed on the name and the source file of the function only.
    function.__qualname__ += f"_{_SOURCE_DIGEST}"
    try:
        return numba.njit(cache=True, **_PUBLIC_OPTIONS)(function)
    except RuntimeError:  # No cache directory is writable.
        return numba.njit(**_PUBLIC_OPTIONS)(function)


def compile_inlined(function: Callable[..., Any]) -> Any:
    """Return a dispatcher that only compiled code can call, and that LLVM always inlines."""
    private_options = _PRIVATE_INLINE_OPTIONS if _HAS_PRIVATE_INTERFACES else {}
    return numba.njit(forceinline=True, **_PUBLIC_OPTIONS, **private_options)(function)


def _define_count_trailing_zeros(_: Any, value: Any) -> Any:
    """Return the number of trailing zero bits of an integer, in compiled code."""

    def generate_code(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return value(value), generate_code


# Numba provides this operation only in its private module `cpython.unsafe`.
count_trailing_zeros: Callable[..., int] = intrinsic(_define_count_trailing_zeros)


def _list_cache_directories() -> list[Path]:
    directories = [_PACKAGE_DIRECTORY / "__pycache__"]
    if numba.config.CACHE_DIR:
        # NUMBA_CACHE_DIR replaces the package's cache, except that of a read-only installation.
        directories = [path for path in directories if not os.access(path, os.W_OK)]
        directories.insert(0, Path(numba.config.CACHE_DIR, "natmal"))
    user_directory = Path(user_cache_dir("natmal", appauthor=False), "kernels")
    # The path is relative for a user without a home directory.
    return [*directories, user_directory] if user_directory.is_absolute() else directories


if _HAS_PRIVATE_INTERFACES:
    _disk_cache = DiskCache(_list_cache_directories())

    class _KernelCache(NullCache):  # type: ignore[misc]
        """Implements the cache interface of a Numba dispatcher, with one entry per signature.

        Unlike Numba's cache, it does not initialize the compiler or the runtime before loading,
        because kernels without reference counting need neither.
        """

        def __init__(self, function: Callable[..., Any]) -> None:
            self._function = function

        def load_overload(self, signature: Any, context: Any) -> Any:
            try:
                if payload := _disk_cache.read_entry(self._get_entry_name(signature, context)):
                    stored_signature, state = pickle.loads(payload)
                    if stored_signature == signature:  # Distinct types can have equal names.
                        return CompileResult._rebuild(context, *state)
            except Exception:
                _logger.debug("Cannot load %s from the cache.", self._function, exc_info=True)
            return None

        def save_overload(self, signature: Any, result: Any) -> None:
            try:
                if not result.library.has_dynamic_globals:  # Their addresses differ per process.
                    entry_name = self._get_entry_name(signature, result.target_context)
                    _disk_cache.write_entry(entry_name, dumps((signature, result._reduce())))
            except Exception:
                _logger.debug("Cannot save %s to the cache.", self._function, exc_info=True)

        def _get_entry_name(self, signature: Any, context: Any) -> str:
            function = self._function
            key = (
                _SOURCE_DIGEST,
                Path(inspect.getfile(function)).read_bytes(),
                (function.__module__, function.__qualname__, signature),
                (sys.version, numba.__version__, llvmlite.__version__),
                (context.codegen().magic_tuple(), numba.config.OPT, numba.config.BOUNDSCHECK),
            )
            return (
                f"{function.__name__}-{hashlib.sha256(repr(key).encode()).hexdigest()[:32]}.kernel"
            )
