"""Command-line flags generated from the fields of a `Parameters` class."""

import argparse
from collections import defaultdict
from collections.abc import Container, Mapping
from dataclasses import Field, fields
from typing import Any

from natmal.parameters import BOOLEAN, Constraint, Parameters


def add_parameter_flags(
    parser: argparse.ArgumentParser, cls: type[Parameters], excluded_names: Container[str] = ()
) -> None:
    """Add one flag per parameter. An omitted flag is None, so the class's default applies."""
    add_variant_flags(parser, {"": cls}, excluded_names)


def add_variant_flags(
    parser: argparse.ArgumentParser,
    variants: Mapping[str, type[Parameters]],
    excluded_names: Container[str],
) -> None:
    """Add the flags of all `variants`. Help that applies to only some of them names those."""
    declarations: dict[str, dict[str, Field[Any]]] = defaultdict(dict)
    for variant, cls in variants.items():
        for field in fields(cls):
            if field.name not in excluded_names:
                declarations[field.name][variant] = field
    for name, field_by_variant in declarations.items():
        variants_by_help = defaultdict(list)
        for variant, field in field_by_variant.items():
            variants_by_help[_format_help(field)].append(variant)
        help_text = ". ".join(
            text if len(names) == len(variants) else f"[{', '.join(names)}] {text}"
            for text, names in variants_by_help.items()
        )
        options = _get_argument_options(field.metadata["constraint"])
        parser.add_argument(f"--{name.replace('_', '-')}", default=None, help=help_text, **options)


def get_parameter_values(args: argparse.Namespace, cls: type[Parameters]) -> dict[str, Any]:
    """Return the values of the flags of `cls` that the command line contains."""
    values = {field.name: getattr(args, field.name) for field in fields(cls)}
    return {name: value for name, value in values.items() if value is not None}


def _get_argument_options(constraint: Constraint) -> dict[str, Any]:
    if constraint.action == "negatable":
        return {"action": argparse.BooleanOptionalAction}
    if constraint.action == "store_true":
        return {"action": "store_true"}
    return {"action": constraint.action, "type": constraint.parse}


def _format_help(field: Field[Any]) -> str:
    help_text: str = field.metadata["help_text"]
    if field.default is None or field.metadata["constraint"] is BOOLEAN:
        return help_text
    return f"{help_text} (default: {field.default})"
