"""Formatting of counts and lists for messages."""

from collections.abc import Sequence

_MAX_LISTED_COUNT = 5
_MAX_ITEM_LENGTH = 60


def format_count(count: int, noun: str) -> str:
    """Return `count` with thousands separators, followed by `noun` in the singular or plural."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_truncated_list(items: Sequence[object]) -> str:
    """Return the first items in quotation marks, followed by the number of omitted items."""
    quoted = ", ".join(f'"{str(item)[:_MAX_ITEM_LENGTH]}"' for item in items[:_MAX_LISTED_COUNT])
    omitted_count = len(items) - _MAX_LISTED_COUNT
    return f"{quoted} and {omitted_count:,} more" if omitted_count > 0 else quoted
