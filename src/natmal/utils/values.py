"""Classification of the Python values that users pass as data."""

from numbers import Number
from typing import Any


def is_missing(value: object) -> bool:
    """Return whether `value` is None, NaN, or the NA or NaT of pandas."""
    if isinstance(value, Number):
        return value != value
    return value is None or type(value).__name__ in ("NAType", "NaTType")


def is_data_frame(value: object) -> bool:
    """Return whether `value` looks like a pandas, Polars or Arrow table, without importing any."""
    return hasattr(type(value), "columns")


def convert_to_list(values: Any) -> list[Any]:
    """Return an iterable, array or series as a list of Python objects."""
    for method_name in ("tolist", "to_pylist"):
        if hasattr(values, method_name):
            return list(getattr(values, method_name)())
    return list(values)
