"""Handling of Ctrl-C and the other termination signals."""

import os
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar

# SIGHUP is sent when the terminal closes. Windows does not define it.
TERMINATION_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_RESEND_DELAY_SECONDS = 0.2

_is_immediate_exit_allowed = ContextVar("is_immediate_exit_allowed", default=False)


def get_handled_signals() -> list[int]:
    """Return the termination signals that are neither ignored (as by nohup) nor handled in C."""
    return [
        signal_number
        for signal_number in TERMINATION_SIGNALS
        if signal.getsignal(signal_number) not in (signal.SIG_IGN, None)
    ]


@contextmanager
def allow_immediate_exit(is_allowed: bool) -> Iterator[None]:
    """Declare whether the process may terminate without cleanup inside the block.

    Only the command line passes True, because a library must not terminate its caller.
    """
    token = _is_immediate_exit_allowed.set(is_allowed)
    try:
        yield
    finally:
        _is_immediate_exit_allowed.reset(token)


@contextmanager
def use_default_signal_handlers() -> Iterator[None]:
    """Let signals terminate the process inside the block, if an immediate exit is allowed.

    Use it around a long call that holds the GIL, during which Python's handlers cannot run.
    """
    with ExitStack() as stack:
        for signal_number in get_handled_signals() if _is_immediate_exit_allowed.get() else ():
            previous_handler = signal.signal(signal_number, signal.SIG_DFL)
            stack.callback(signal.signal, signal_number, previous_handler)
        yield


@contextmanager
def reraise_lost_interrupts() -> Iterator[None]:
    """Resend a termination signal whose exception Python discards inside the block.

    Python discards an exception raised in a callback from C, and Numba's compiler has many such
    callbacks. If the block ends or fails before the signal is resent, the discarded exception is
    raised instead, since it caused the failure.
    """
    lost_interrupts: list[tuple[BaseException, threading.Timer]] = []

    def handle_unraisable(unraisable: sys.UnraisableHookArgs) -> None:
        if isinstance(interrupt := unraisable.exc_value, KeyboardInterrupt | SystemExit):
            is_ctrl_c = isinstance(interrupt, KeyboardInterrupt)
            signal_number = signal.SIGINT if is_ctrl_c else signal.SIGTERM
            timer = threading.Timer(_RESEND_DELAY_SECONDS, os.kill, [os.getpid(), signal_number])
            lost_interrupts.append((interrupt, timer))
            timer.start()
        else:
            previous_hook(unraisable)

    previous_hook, sys.unraisablehook = sys.unraisablehook, handle_unraisable
    try:
        yield
    finally:
        sys.unraisablehook = previous_hook
        for _, timer in lost_interrupts:
            timer.cancel()
        if lost_interrupts:
            raise lost_interrupts[0][0]
