import argparse
from dataclasses import dataclass

import pytest

from natmal.cli.arguments import add_parameter_flags, get_parameter_values
from natmal.parameters import BOOLEAN, Constraint, Parameters, declare_parameter


@dataclass(kw_only=True)
class ExampleParameters(Parameters):
    size: list | None = declare_parameter(None, Constraint("sizes", bool, int, "append"), "sizes")
    header: bool | None = declare_parameter(None, Constraint("", bool, action="negatable"), "a row")
    quiet: bool = declare_parameter(False, BOOLEAN, "print nothing")


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ("", {}),
        ("--size 1 --size 2", {"size": [1, 2]}),
        ("--no-header", {"header": False}),
        ("--header --quiet", {"header": True, "quiet": True}),
    ],
)
def test_flag_actions_give_parameter_values(flags, expected):
    add_parameter_flags(parser := argparse.ArgumentParser(), ExampleParameters)
    assert get_parameter_values(parser.parse_args(flags.split()), ExampleParameters) == expected
