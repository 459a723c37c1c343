"""The entry point: dispatches to a command and converts expected errors to short messages."""

import argparse
import atexit
import errno
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from typing import NoReturn

from natmal import __version__
from natmal.cli.output import discard_stream, escape_control_characters, print_message
from natmal.errors import NatmalError, NatmalWarning
from natmal.utils.signals import allow_immediate_exit, get_handled_signals, reraise_lost_interrupts

_INTERRUPTED_STATUS = 128 + signal.SIGINT
_BROKEN_PIPE_STATUS = 141  # 128 + SIGPIPE, which Windows does not define

# Each command is a module in `commands` with `add_arguments(parser)` and `run(args)`, which is
# imported only when selected. The module of "classify train" is commands.classify.train.
COMMANDS = {
    "demo": "train on a sample text, then show neighbors and analogies",
    "train": "train word vectors on your text",
    "tokenize": "print the tokens that training would use",
    "similar": "list the nearest words, or solve an analogy",
    "topics": "list the top terms of an LSA model, or convert documents to vectors",
    "eval": "score vectors on analogy and similarity sets",
    "info": "describe vectors, a classifier or an autoencoder",
    "convert": "write vectors in another format",
    "align": "rotate one vector space onto another",
    "plot": "plot words, pairs, similarities, a loss curve or a confusion matrix",
    "explore": "write an HTML page with a searchable map of the words",
    "thesaurus": "look up a word in WordNet",
    "refine": "move synonyms closer together and antonyms further apart",
    "classify train": "train a text classifier on a labeled file",
    "classify test": "score a classifier on a labeled file",
    "classify predict": "predict the label of each line or row",
    "autoencoder train": "learn latent vectors for images or numeric rows",
    "autoencoder encode": "write the latent vector of each item",
    "autoencoder sample": "generate new items",
    "autoencoder interpolate": "interpolate between two items",
}


def run_console_script() -> int:
    """Configure the process, run `main` and return its exit status."""
    if sys.getfilesystemencoding() == "ascii":  # A strict C locale corrupts Hangul arguments.
        os.execv(sys.executable, [sys.executable, "-X", "utf8", *sys.orig_argv[1:]])
    gc.set_threshold(100_000)  # Most objects come from imports and live until the process exits.
    _reserve_closed_streams()
    # SystemExit unwinds the stack and removes temporary files, unlike a signal's default action.
    for signal_number in set(get_handled_signals()) - {signal.SIGINT}:
        signal.signal(signal_number, lambda received_signal, _: sys.exit(128 + received_signal))
    atexit.register(_exit_with_sigint)  # Registered first, it runs after all other handlers.
    status = 0
    try:
        with allow_immediate_exit(True):
            status = main()
    finally:
        if status != _INTERRUPTED_STATUS:
            atexit.unregister(_exit_with_sigint)
    if (
        "triton" not in sys.modules
    ):  # PyTorch imports Triton, which reports frozen objects as leaks.
        gc.freeze()
    return status


def _exit_with_sigint() -> None:
    """Terminate by the signal. After a normal exit, a shell would continue its loop or script."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.raise_signal(signal.SIGINT)


def _reserve_closed_streams() -> None:
    """Prevent files from reusing the descriptors of closed standard streams.

    Reading standard input and writing standard output still fail.
    """
    if sys.stdin is None:
        sys.stdin = os.fdopen(os.open(os.devnull, os.O_WRONLY), "r")
    if sys.stdout is None:
        sys.stdout = os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    if sys.stderr is None:
        sys.stderr = os.fdopen(os.open(os.devnull, os.O_WRONLY), "w", errors="replace")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command in `argv`, which defaults to `sys.argv[1:]`, and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # The locale's encoding may not support Hangul.
    logger, handler = logging.getLogger("natmal"), _StderrHandler()
    logger.setLevel(logging.INFO)
    logger.addHandler(handler)
    try:
        with reraise_lost_interrupts(), warnings.catch_warnings():
            warnings.simplefilter("always", NatmalWarning)
            warnings.showwarning = lambda message, *_, **__: print_message(f"Warning: {message}")
            _run_command(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except NatmalError as error:
        print_message(f"Error: {error}")
        return 1
    except KeyboardInterrupt:
        print_message("Interrupted.")
        return _INTERRUPTED_STATUS
    except MemoryError as error:
        print_message(f"Error: Out of memory. {error}".strip())
        return 1
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EBADF):
            raise
        discard_stream(sys.stdout)
        if error.errno == errno.EPIPE:  # The reader closed the pipe, as `| head` does.
            return _BROKEN_PIPE_STATUS
        print_message(f"Error: {error.strerror}.")
        return 1
    finally:
        logger.removeHandler(handler)
    return 0


def _run_command(argv: Sequence[str]) -> None:
    name = next((name for name in COMMANDS if name.split() == [*argv[: len(name.split())]]), None)
    if name is None:
        is_group = bool(argv) and any(name.startswith(f"{argv[0]} ") for name in COMMANDS)
        parser = _create_overview_parser(f"{argv[0]} " if is_group else "")
        parser.parse_args(argv[is_group:])
        parser.print_help()
        return
    arguments = argv[len(name.split()) :]
    command = import_module(f"natmal.cli.commands.{name.replace(' ', '.')}")
    parser = _ArgumentParser(f"natmal {name}", description=COMMANDS[name], allow_abbrev=False)
    command.add_arguments(parser)
    command.run(parser.parse_intermixed_args(arguments))


def _create_overview_parser(group: str) -> argparse.ArgumentParser:
    """Return a parser whose help lists the commands that start with `group`."""
    parser = _ArgumentParser(
        f"natmal {group}".strip(),
        description=None if group else "Fast word vectors from your own text.",
    )
    parser.add_argument("--version", action="version", version=f"natmal {__version__}")
    commands = parser.add_subparsers(metavar="COMMAND")
    for name, help_text in COMMANDS.items():
        if name.startswith(group):
            commands.add_parser(name.removeprefix(group), help=help_text)
    return parser


class _ArgumentParser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        # The message quotes arguments, which may be file names that contain escape sequences.
        super().error(escape_control_characters(message))


class _StderrHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())
