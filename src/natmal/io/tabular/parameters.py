"""The parameters that override the detection of a table's format and columns."""

from collections.abc import Sequence
from dataclasses import dataclass

from natmal.errors import SettingError
from natmal.parameters import (
    BOOLEAN,
    Constraint,
    Parameters,
    create_integer_constraint,
    declare_parameter,
    format_parameter_name,
)

type Column = str | int  # a name, or a number from 1


def _is_encoding(value: object) -> bool:
    try:
        return isinstance(value, str) and bool("a".encode(value))
    except LookupError, ValueError:
        return False


def list_columns(columns: Column | Sequence[Column] | None) -> list[Column]:
    if isinstance(columns, Sequence) and not isinstance(columns, str):
        return list(columns)
    return [] if columns is None else [columns]


ENCODING = Constraint("an encoding such as utf-8 or cp949", _is_encoding)
COLUMN = Constraint(
    "a column's name, or its number from 1",
    lambda value: isinstance(value, str) or create_integer_constraint(1).accepts(value),
)
_COLUMNS = Constraint(
    "a column's name, its number from 1, or a list of them",
    lambda value: bool(list_columns(value)) and all(map(COLUMN.accepts, list_columns(value))),
    action="append",
)
_DELIMITER = Constraint(
    "the characters between two cells, or tab or space",
    lambda value: isinstance(value, str) and value != "" and not set(value) & set('"\r\n'),
)
_HEADER = Constraint("True or False", BOOLEAN.accepts, action="negatable")
_KEY = Constraint("a JSON key such as data.items", lambda value: isinstance(value, str))


@dataclass(kw_only=True, eq=False)
class TableParameters(Parameters):
    """The format of a table. None selects detection."""

    encoding: str | None = declare_parameter(
        None, ENCODING, "the files' encoding (default: detected)"
    )
    delimiter: str | None = declare_parameter(
        None, _DELIMITER, "what separates a table's cells, such as ; or tab (default: detected)"
    )
    header: bool | None = declare_parameter(
        None, _HEADER, "whether a table's first row names its columns (default: detected)"
    )
    records_path: str | None = declare_parameter(
        None, _KEY, "the key of the records in nested JSON, such as data.items (default: detected)"
    )


@dataclass(kw_only=True, eq=False)
class TextTableParameters(TableParameters):
    """The format of a table, and the columns of its texts."""

    text_column: Column | Sequence[Column] | None = declare_parameter(
        None, _COLUMNS, "the text column's name or number; repeat it to join (default: detected)"
    )


def list_table_overrides(parameters: TextTableParameters, *other_names: str) -> list[str]:
    """Return the names of the parameters that are set and that apply only to a table."""
    names = "text_column", "delimiter", "header", "records_path", *other_names
    return [name for name in names if getattr(parameters, name) is not None]


def check_plain_text(parameters: TextTableParameters, plain_text: bool, *other_names: str) -> None:
    if plain_text and (names := list_table_overrides(parameters, *other_names)):
        raise SettingError(
            f"Set {format_parameter_name(names[0])} or {format_parameter_name('plain_text')}, not "
            "both."
        )
