"""The records of JSON Lines, or of one JSON document in any orientation of pandas."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from typing import Any

from natmal.errors import InputError
from natmal.io.lines import MAX_ROW_CHARACTERS, iter_lines
from natmal.io.tabular.records import MAX_DEPTH
from natmal.io.tabular.schema import TEXT_NAMES, TableSchema
from natmal.io.tabular.table import RowError, normalize_name
from natmal.parameters import format_parameter_name
from natmal.utils.diagnostics import RateLimitedLogger
from natmal.utils.formatting import format_truncated_list

# Numbers stay text, exactly as written.
_DECODER = json.JSONDecoder(strict=False, parse_int=str, parse_float=str)


def iter_json_records(
    name: str,
    chunks: Iterator[str],
    path: str | None,
    schema: TableSchema,
    logger: RateLimitedLogger,
) -> Iterator[tuple[int, object]]:
    """Yield each record with its line number, or with its number from 1 in a document."""
    values = _iter_values(name, chunks)
    first_values = list(islice(values, 2))
    default_path = schema.training_parameters.records_path
    if path is None and default_path and _follow_path(first_values[0][1], default_path):
        logger.info("Took records", f'Took the records at "{(path := default_path)}" of {name}.')
    for line, value in chain(first_values, values):
        if len(first_values) == 1:
            yield from enumerate(_find_records(name, value, path, schema), 1)
        elif path is None:
            yield line, value
        else:
            yield from ((line, record) for record in _find_records(name, value, path, schema))


def _iter_values(name: str, chunks: Iterator[str]) -> Iterator[tuple[int, Any]]:
    """Yield the value of each line if the first line is valid JSON, and else the whole document."""
    head, size, has_text, is_first_line = [], 0, False, True
    for chunk in chunks:
        head.append(chunk)
        if (size := size + len(chunk)) > MAX_ROW_CHARACTERS:
            raise InputError(
                f"{name} has one JSON value of over {MAX_ROW_CHARACTERS:,} characters. "
                "Save it as JSON Lines, with a record on each line."
            )
        if is_first_line and "\n" in (chunk if has_text else chunk.lstrip()):
            is_first_line, lines = False, enumerate(iter_lines(name, chain(head, chunks)), 1)
            filled_lines = ((number, line) for number, line in lines if line and not line.isspace())
            with suppress(RowError):
                number, line = next(filled_lines)
                first_value = number, _parse_json(name, number, line)
                break
        has_text = has_text or not chunk.isspace()
    else:
        yield 1, _parse_json(name, 1, "".join(head)) if has_text else []
        return
    yield first_value
    for number, line in filled_lines:
        yield number, _parse_json(name, number, line.lstrip("\ufeff"))


def _parse_json(name: str, line: int, text: str) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        location = f"{name}, line {line + error.lineno - 1:,}, column {error.colno:,}"
        raise RowError(f"{location} is not valid JSON: {error.msg}.") from error
    except RecursionError as error:
        raise InputError(f"{name}, line {line:,} is nested too deeply.") from error


def _follow_path(value: Any, path: str) -> list[Any]:
    """Return the values at a dotted path. A list along the path contributes each of its items."""
    if isinstance(value, list):
        return [
            match for item in value if isinstance(item, dict) for match in _follow_path(item, path)
        ]
    if not isinstance(value, dict) or path in value:
        return [value[path]] if isinstance(value, dict) else []
    key, _, remainder = path.partition(".")
    return _follow_path(value.get(key), remainder) if remainder else []


def _find_records(name: str, value: Any, path: str | None, schema: TableSchema) -> Iterable[Any]:
    if path is not None and (matches := _follow_path(value, path)):
        return chain.from_iterable(
            _convert_to_records(match, schema) or [match] for match in matches
        )
    collections = dict(_iter_collections("", value, schema, 0))
    if path is None:
        if not isinstance(value, dict):
            return value if isinstance(value, list) else [value]
        has_own_text = any(
            isinstance(item, str) and len(item.split()) > 2 and normalize_name(key) in TEXT_NAMES
            for key, item in value.items()
        )
        if "" in collections and not has_own_text:
            return collections[""]
        sizes = {key: _count_characters(records) for key, records in collections.items()}
        if has_own_text or not sizes or 2 * sum(sizes.values()) < _count_characters(value):
            return [value]
        largest, *others = (
            collections[key] for key in sorted(sizes, key=sizes.__getitem__, reverse=True)
        )
        # Beside the records, a file may list its authors or classes, but not a second split.
        if not any(_are_alike(largest[0], records[0]) for records in others):
            return largest
    problem = "several lists of records" if path is None else f'no key "{path}"'
    choices = format_truncated_list([key for key in collections if key])
    advice = f"Set {format_parameter_name('records_path')} to one of {choices}." if choices else ""
    raise InputError(f"{name} has {problem}. {advice}".strip())


def _are_alike(first: Any, second: Any) -> bool:
    if isinstance(first, dict) and isinstance(second, dict):
        return 2 * len(first.keys() & second.keys()) >= min(len(first), len(second))
    return type(first) is type(second)


def _iter_collections(
    path: str, value: Any, schema: TableSchema, depth: int
) -> Iterator[tuple[str, list[Any]]]:
    if records := _convert_to_records(value, schema):
        if not path or not all(isinstance(item, str) and " " not in item for item in records):
            yield path, records  # not the tokens or tags of one record
    elif isinstance(value, dict) and depth < MAX_DEPTH:
        for key, item in value.items():
            yield from _iter_collections(f"{path}.{key}" if path else key, item, schema, depth + 1)


def _convert_to_records(value: Any, schema: TableSchema) -> list[Any]:
    """Return the records of a list, or of an object in one of pandas's orientations."""
    if not isinstance(value, dict) or not value:
        return value if isinstance(value, list) else []
    if {"columns", "data"} <= value.keys() <= {"columns", "index", "data"}:  # orient="split"
        with suppress(TypeError, ValueError):
            records = [dict(zip(value["columns"], row, strict=True)) for row in value["data"]]
            return _add_index(value.get("index", map(str, range(len(records)))), records)
    if value.keys() == {"schema", "data"} and isinstance(value["data"], list):  # orient="table"
        return value["data"]
    if all(isinstance(item, dict) and item for item in value.values()):
        return _convert_nested_objects(value, schema)
    return _convert_column_lists(value, schema)


def _convert_column_lists(value: dict[str, Any], schema: TableSchema) -> list[Any]:
    """Return the records of an object such as {"text": [...], "label": [...]}."""
    lists = dict(_iter_lists("", value, 0))
    longest = max(lists.values(), key=_count_characters, default=[])
    columns = {key: items for key, items in lists.items() if len(items) == len(longest)}
    if len(columns) < 2 or any(isinstance(items[0], dict) for items in columns.values()):
        return []
    is_named = schema.count_column_names(list(columns)) or not schema.has_text
    has_texts = any(isinstance(cell, str) and " " in cell for cell in longest)
    if not (has_texts or (is_named and len(columns) == len(value))):
        return []  # the tokens and tags of one record
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _convert_nested_objects(value: dict[str, dict[str, Any]], schema: TableSchema) -> list[Any]:
    """Return the records of orient="columns", or of orient="index" and its like."""
    first, *others = value.values()
    is_numbered = "".join(first).isdecimal()
    # Splits contain only records or columns. A list is one cell of a numbered row.
    cells = (cell for item in value.values() for cell in item.values())
    if all(isinstance(cell, dict if is_numbered else list | dict) for cell in cells):
        return []
    outer_score, inner_score = (
        (not "".join(keys).isdecimal(), schema.count_column_names(keys), -len(keys))
        for keys in (list(value), list(first))
    )
    is_grid = all(other.keys() == first.keys() for other in others)
    if is_grid and outer_score >= inner_score and (is_numbered or others):
        return _add_index(
            first, [{name: cells[key] for name, cells in value.items()} for key in first]
        )
    is_keyed = _are_alike(first, others[-1]) if others else "".join(value).isdecimal()
    return _add_index(value, list(value.values())) if is_keyed else []


def _add_index(index: Iterable[Any], records: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep an index as a column, unless it only counts the records."""
    if (keys := list(index)) == list(map(str, range(len(records)))):
        return records
    return [{"index": key} | record for key, record in zip(keys, records, strict=True)]


def _iter_lists(path: str, value: Any, depth: int) -> Iterator[tuple[str, list[Any]]]:
    if isinstance(value, list) and value:
        yield path, value
    elif isinstance(value, dict) and depth < 2:
        for key, item in value.items():
            yield from _iter_lists(f"{path}.{key}" if path else key, item, depth + 1)


def _count_characters(value: Any, depth: int = 0) -> int:
    if isinstance(value, str):
        return len(value)
    items = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(_count_characters(item, depth + 1) for item in items) if depth < MAX_DEPTH else 0
