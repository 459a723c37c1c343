"""Terminal output: results are written to standard output, and messages to standard error."""

import json
import os
import re
import sys
from collections.abc import Iterable, Sequence
from typing import TextIO

from natmal.utils.display_width import get_display_width

# Control characters, text-direction overrides, and the surrogates that represent undecodable bytes
# in the keys of other tools' vector files.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def escape_control_characters(text: str) -> str:
    """Replace the characters that a terminal would interpret by Python escape sequences."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], text)


def print_message(message: str) -> None:
    """Print `message` to standard error, with control characters other than newlines escaped."""
    try:
        print(*map(escape_control_characters, message.split("\n")), sep="\n", file=sys.stderr)
    except OSError as error:
        # A log file on a full disk, or a closed terminal, must not abort the command.
        discard_stream(sys.stderr)
        if isinstance(error, BrokenPipeError):
            raise


def discard_stream(stream: TextIO) -> None:
    """Redirect an unwritable stream to the null device, so that its flush at exit succeeds."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def print_table(rows: Iterable[Sequence[str]], alignments: str) -> None:
    """Print columns aligned by display width. `alignments` has "<" or ">" for each column."""
    cells = [list(map(escape_control_characters, row)) for row in rows]
    widths = [max(map(get_display_width, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        padded_cells = (
            format(cell, f"{alignment}{width + len(cell) - get_display_width(cell)}")
            for cell, alignment, width in zip(row, alignments, widths, strict=True)
        )
        print("  ".join(padded_cells).rstrip())


def print_json(value: object) -> None:
    """Print `value` as one line of JSON."""
    print(format_json(value))


def format_json(value: object) -> str:
    """Return `value` as one line of JSON in which only unprintable characters are escaped."""
    text = json.dumps(value, ensure_ascii=False, allow_nan=False)
    return _UNPRINTABLE.sub(lambda match: f"\\u{ord(match[0]):04x}", text)
