"""Readers of benchmark inputs that favor no tool."""

from pathlib import Path

TEXT_COLUMN, LABEL_COLUMN = 1, 2  # in tables with the columns id, text and label


def read_lines(path):
    """Split at line feeds only, because reviews contain other line separators."""
    return Path(path).read_text("utf-8", newline="\n").removesuffix("\n").split("\n")


def read_column(path, column_index):
    """Return a column of a TSV file without its header. Quotation marks are ordinary characters."""
    return [line.split("\t")[column_index] for line in read_lines(path)[1:]]
