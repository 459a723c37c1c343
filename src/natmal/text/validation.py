"""Conversion of Python objects to texts and token lists."""

import reprlib
from collections.abc import Iterable, Mapping
from numbers import Integral, Number
from typing import Any

from natmal.errors import InputError
from natmal.utils.values import is_missing


def is_token_list(item: object) -> bool:
    """Return whether `item` is an iterable other than a string, bytes or a mapping."""
    if isinstance(item, list):
        return True
    return not isinstance(item, str | bytes | bytearray | Mapping) and isinstance(item, Iterable)


def is_token(item: object) -> bool:
    """Return whether `item` is a string or an integer id."""
    return isinstance(item, str | Integral) and not isinstance(item, bool)


def convert_to_text(item: object) -> str:
    """Return `item` as one line of text. A missing value is empty, and a number is formatted."""
    if isinstance(item, str):
        return item.replace("\n", " ").replace("\r", " ")
    if is_missing(item):
        return ""
    if isinstance(item, Number):
        return str(item)
    remedy = " Decode it first." if isinstance(item, bytes) else ""
    raise InputError(f"Expected a text, not {_describe_value(item)}.{remedy}")


def convert_to_tokens(item: Any) -> list[str]:
    """Return `item` as a new list of strings. An integer id becomes its decimal string."""
    if is_missing(item):
        return []
    if not is_token_list(item):
        raise InputError(f"Expected a list of tokens, not {_describe_value(item)}.")
    tokens = item.tolist() if hasattr(item, "tolist") else list(item)
    token_types = set(map(type, tokens))
    if token_types <= {str}:
        return list(tokens)
    if token_types <= {str, int}:
        return list(map(str, tokens))
    return list(map(_convert_to_token, tokens))


def _convert_to_token(item: Any) -> str:
    if not is_token(item):
        raise InputError(
            f"A token must be a str or an integer, not {_describe_value(item)}. Convert it first."
        )
    return item if isinstance(item, str) else str(int(item))


def _describe_value(item: object) -> str:
    return f"the {type(item).__name__} {reprlib.repr(item)}"
