"""Parameters are dataclass fields, so a flag and its keyword share a name, default and check."""

import math
import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, Literal

from natmal.errors import SettingError


@dataclass(frozen=True)
class Constraint:
    """The valid values of a parameter.

    Attributes
    ----------
    description : str
        Completes the sentence "The parameter must be ...".
    accepts : callable
        Returns whether a value is valid.
    parse : callable
        Converts a command-line argument to a value.
    action : {"store", "store_true", "negatable", "append"}
        The kind of flag: with a value, a switch, a switch with a --no- form, or repeatable.
    """

    description: str
    accepts: Callable[[Any], bool]
    parse: Callable[[str], Any] = str
    action: Literal["store", "store_true", "negatable", "append"] = "store"

    def check(self, name: str, value: object) -> None:
        """Raise `SettingError` if `value` is invalid for the parameter `name`."""
        if not self.accepts(value):
            raise SettingError(
                f"{format_parameter_name(name)} must be {self.description}, not {value!r}."
            )


def create_integer_constraint(minimum: int, maximum: float = math.inf) -> Constraint:
    """Create a constraint that accepts integers from `minimum` to `maximum`, inclusive."""
    bounds = f"of at least {minimum}" if maximum == math.inf else f"from {minimum} to {maximum:,}"
    return Constraint(
        f"an integer {bounds}",
        lambda value: _is_number(value, Integral) and minimum <= value <= maximum,
        int,
    )


def create_float_constraint(minimum: float, maximum: float) -> Constraint:
    """Create a constraint that accepts real numbers from `minimum` to `maximum`, inclusive."""
    return Constraint(
        f"a number from {minimum:g} to {maximum:g}",
        lambda value: _is_number(value, Real) and minimum <= value <= maximum,
        float,
    )


def create_choice_constraint(*choices: str) -> Constraint:
    """Create a constraint that accepts only the strings in `choices`."""
    return Constraint(f"one of {', '.join(choices)}", lambda value: value in choices)


def _is_number(value: object, number_type: type) -> bool:
    return isinstance(value, number_type) and not isinstance(value, bool)


POSITIVE = Constraint(
    "a number above 0", lambda value: _is_number(value, Real) and 0 < value < math.inf, float
)
PATH = Constraint("a path", lambda value: isinstance(value, str | os.PathLike) and value != "")
BOOLEAN = Constraint("True or False", lambda value: isinstance(value, bool), action="store_true")
THREADS = Constraint(
    "from 1 to 1,024, or -1 for all cores",
    lambda value: create_integer_constraint(-1, 1024).accepts(value) and value != 0,
    int,
)


def declare_parameter[T](default: T, constraint: Constraint, help_text: str) -> T:
    """Declare a field of a `Parameters` class. If `default` is None, None is always valid."""
    return field(default=default, metadata={"constraint": constraint, "help_text": help_text})


def convert_numpy_scalars(values: Mapping[str, Any]) -> dict[str, Any]:
    """Replace NumPy scalars, such as those of a search over `np.arange`, by Python's numbers."""
    import numpy as np  # The thesaurus command never loads NumPy.

    return {
        name: value.item() if isinstance(value, np.generic) else value
        for name, value in values.items()
    }


def format_parameter_name(name: str) -> str:
    """Format a keyword with its flag, for messages that both Python and the command show."""
    return f"{name} (--{name.replace('_', '-')})"


@dataclass(kw_only=True, eq=False)
class Parameters:
    """Base class of every group of parameters. Its constructor validates them."""

    def __post_init__(self) -> None:
        self.validate_parameters()

    def validate_parameters(self) -> None:
        """Raise `SettingError` if a parameter, or a combination of parameters, is invalid."""
        for parameter in fields(self):
            value = getattr(self, parameter.name)
            if value is not None or parameter.default is not None:
                parameter.metadata["constraint"].check(parameter.name, value)


@dataclass(kw_only=True, eq=False)
class RuntimeParameters(Parameters):
    """The hardware that a model runs on. It may differ between training and inference."""

    threads: int = declare_parameter(-1, THREADS, "the number of threads; -1 is all cores")
    device: str | None = declare_parameter(
        None,
        create_choice_constraint("cpu", "cuda"),
        "cpu or cuda, for a neural model (default: cuda if there is one)",
    )


def document_parameters[C: type[Parameters]](cls: C) -> C:
    """Replace ``{parameters}`` in a class's docstring by a numpydoc entry for each parameter.

    The entries come from the declarations, so they include inherited parameters and match `--help`.
    """
    entries = (
        f"{parameter.name} : {parameter.metadata['constraint'].description}, "
        f"default={parameter.default!r}\n    {help_text[0].upper()}{help_text[1:]}."
        for parameter in fields(cls)
        if (help_text := parameter.metadata["help_text"])
    )
    cls.__doc__ = (cls.__doc__ or "").replace("{parameters}", "\n".join(entries))
    return cls
