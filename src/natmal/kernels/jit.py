"""The decorators that compile kernels."""

import logging
from collections.abc import Callable
from typing import Any, cast

from numba import uintp
from numba.core import event

from natmal.kernels.numba_compat import compile_cached, compile_inlined

_logger = logging.getLogger(__name__)


def kernel[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL and is cached on disk."""
    return cast(Function, compile_cached(function))


def inline[Function: Callable[..., Any]](function: Function) -> Function:
    """Compile a function that is inlined into kernels. Python cannot call it."""
    return cast(Function, compile_inlined(function))


@inline
def get_item(array: Any, index: int) -> Any:
    """Return `array[index]` for `index >= 0`, without the cost of handling negative indices."""
    return array[uintp(index)]


class _CompileListener(event.Listener):  # type: ignore[misc]
    """Logs one message when the first kernel is compiled, to explain the delay."""

    has_logged = False

    def on_start(self, compile_event: Any) -> None:
        module_name = compile_event.data["dispatcher"].py_func.__module__ or ""
        if not self.has_logged and module_name.startswith(__package__):
            self.has_logged = True
            _logger.warning("Compiling for this CPU. Later runs skip this.")

    def on_end(self, compile_event: Any) -> None:
        pass


event.register("numba:compile", _CompileListener())
