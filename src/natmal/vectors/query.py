"""Parsing of query terms, from Python collections or from an expression such as "a - b + c"."""

from collections.abc import Container, Iterable, Mapping, Sequence
from itertools import groupby
from numbers import Real
from typing import Any, TypeIs

import numpy as np

from natmal.errors import SettingError
from natmal.utils.arrays import Array, Matrix

type Key = str | int | np.integer[Any]  # a word, or an id that is stored as its decimal string
type Term = Key | Array  # a key, or a raw vector
type Terms = Term | Iterable[Term | tuple[Term, float]] | None

_SIGNS = {"+": 1, "-": -1, "−": -1, "–": -1}  # word processors turn a hyphen into the last two


def is_integer_id(term: object) -> TypeIs[int | np.integer[Any]]:
    """Return whether `term` is a Python or NumPy integer other than a Boolean."""
    return isinstance(term, (int, np.integer)) and not isinstance(term, bool)


def convert_id[T](term: T) -> T | str:
    """Return the decimal string of an integer id, and any other term unchanged."""
    return str(int(term)) if is_integer_id(term) else term


def convert_ids(terms: list[Any]) -> list[Any]:
    """Apply `convert_id` to each term."""
    return terms if set(map(type, terms)) <= {str} else list(map(convert_id, terms))


def convert_to_term_list(terms: Any) -> list[Any]:
    """Return a list of terms. Integers are ids, and numbers that include a float are one vector."""
    if terms is None:
        return []
    if isinstance(terms, str) or not isinstance(terms, Iterable):
        return [terms]
    items = list(terms)
    is_vector = (
        bool(items)
        and isinstance(items[0], Real)
        and any(isinstance(item, Real) and not is_integer_id(item) for item in items)
    )
    return [np.array(items)] if is_vector else items


def resolve_weighted_terms(positive: Terms, negative: Terms) -> tuple[list[Term], Matrix]:
    """Return the terms of a query and their weights, which default to 1 and -1."""
    terms, weights = [], []
    for sign, side in [(1, positive), (-1, negative)]:
        for item in convert_to_term_list(side.items() if isinstance(side, Mapping) else side):
            term, weight = (item, sign) if isinstance(item, str) else _split_weight(item, sign)
            terms.append(term)
            weights.append(weight)  # as in gensim, an explicit weight includes its sign
    if not terms:
        raise SettingError("Pass at least one word or vector.")
    return terms, np.array(weights, np.float32)


def _split_weight(item: Any, default_weight: int) -> tuple[Term, Any]:
    # Two numbers are a vector, except in a tuple that starts with an id.
    is_pair = (
        isinstance(item, tuple | list)
        and len(item) == 2
        and (not isinstance(item[0], Real) or (isinstance(item, tuple) and is_integer_id(item[0])))
    )
    term, weight = item if is_pair else (item, default_weight)
    if not isinstance(weight, Real) or not np.isfinite(float(weight)):
        raise SettingError(f"The weight of a term must be a finite number, not {weight!r}.")
    return convert_id(term), weight


def parse_expression(arguments: Sequence[str], keys: Container[str]) -> tuple[list[str], list[str]]:
    """Return the positive and negative words of command-line arguments.

    A sign is an operator only if it stands alone or starts a word, so "well-known" is one word.
    An argument that is in `keys` is never split.
    """
    if len(arguments) == 1 and arguments[0] in _SIGNS:
        return list(arguments), []
    words_by_sign: dict[int, list[str]] = {1: [], -1: []}
    sign = None
    for token in [token for argument in arguments for token in _split_argument(argument, keys)]:
        if sign is None and token in _SIGNS:
            sign = _SIGNS[token]
        else:
            words_by_sign[sign or 1].append(token)
            sign = None
    if sign is not None:
        raise SettingError(f"{' '.join(arguments)!r} ends in a sign. Put a word after it.")
    return words_by_sign[1], words_by_sign[-1]


def _split_argument(argument: str, keys: Container[str]) -> list[str]:
    """Return the signs and the operands between them. Consecutive words form one phrase."""
    if " " in argument and argument in keys:
        return [argument]
    tokens = []
    for token in filter(None, argument.split(" ")):
        is_signed = token[0] in _SIGNS and len(token) > 1 and token not in keys
        tokens += [token[0], token[1:]] if is_signed else [token]
    return [
        token
        for is_sign, group in groupby(tokens, _SIGNS.__contains__)
        for token in (list(group) if is_sign else [" ".join(group)])
    ]
