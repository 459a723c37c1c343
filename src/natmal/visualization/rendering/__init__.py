"""Matplotlib rendering. This package never imports pyplot or modifies rcParams."""

from natmal.errors import MissingExtraError

try:
    import matplotlib  # noqa: F401
except ImportError as error:
    raise MissingExtraError("Plotting", "plot") from error
