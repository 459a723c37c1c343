"""The public API: its docstrings match its signatures, and their examples run."""

import ast
import doctest
import inspect
import re
from dataclasses import dataclass, is_dataclass
from importlib import import_module
from pathlib import Path

import pytest
from numpydoc.docscrape import NumpyDocString

import natmal

PACKAGE_DIRECTORY = Path(natmal.__file__).parent
# The fixture that skips a module's examples if the system lacks their data.
REQUIRED_FIXTURES = {"natmal.lexicon": "wordnet"}


def is_function_or_method(member):
    return inspect.isfunction(member) or inspect.ismethod(member)


def is_natmal_function(member):
    return is_function_or_method(member) and str(member.__module__).startswith("natmal")


def collect_public_callables():
    """Return the exported classes and functions and their public methods, inherited ones too."""
    callables = {}
    for name in natmal.__all__:
        if callable(exported := getattr(natmal, name)):
            callables[name] = exported
        if inspect.isclass(exported):
            for method_name, method in inspect.getmembers(exported, is_natmal_function):
                if not method_name.startswith("_"):
                    callables[f"{name}.{method_name}"] = method
    return callables


def get_parameter_defaults(function):
    """Return the default of each parameter, by its name in numpydoc's notation."""
    is_exception = inspect.isclass(function) and issubclass(function, BaseException)
    if is_exception and not is_natmal_function(function.__init__):
        return {}
    prefixes = {inspect.Parameter.VAR_POSITIONAL: "*", inspect.Parameter.VAR_KEYWORD: "**"}
    return {
        prefixes.get(parameter.kind, "") + name: parameter.default
        for name, parameter in inspect.signature(function).parameters.items()
        if name != "self"
    }


def get_documented_types(function):
    """Return the type line of each parameter in the docstring, by name."""
    sections = NumpyDocString(inspect.getdoc(function) or "")
    entries = [*sections["Parameters"], *sections["Other Parameters"]]
    documented_types = {
        name.strip(): entry.type for entry in entries for name in entry.name.split(",")
    }
    is_record = is_dataclass(function) or hasattr(function, "_fields")
    if is_record and not hasattr(function, "fit") and not documented_types:
        # Users only read a result type, so it can document its fields as attributes.
        attributes = {
            name.strip() for entry in sections["Attributes"] for name in entry.name.split(",")
        }
        return dict.fromkeys(attributes & get_parameter_defaults(function).keys(), "")
    return documented_types


def find_docstring_errors(function):
    defaults, documented_types = get_parameter_defaults(function), get_documented_types(function)
    keyword_names = [name for name in defaults if name.startswith("**")]
    if keyword_names and keyword_names[0] not in documented_types:
        # The keywords that `**kwargs` accepts can be documented one by one instead.
        listed_keywords = documented_types.keys() - defaults.keys()
        if listed_keywords:
            del defaults[keyword_names[0]]
        for name in listed_keywords:
            del documented_types[name]
    errors = [] if inspect.getdoc(function) else ["no docstring"]
    errors += [f"{name} is undocumented" for name in defaults if name not in documented_types]
    for name, type_line in documented_types.items():
        if name not in defaults:
            errors.append(f"{name} is not a parameter")
        elif match := re.search(r"default=(.+)$", type_line):
            try:
                documented_default = ast.literal_eval(match[1])
            except SyntaxError, ValueError:
                continue  # The default is described in words.
            if documented_default != defaults[name]:
                errors.append(f"{name} has default={defaults[name]!r}, not {match[1]}")
    return errors


def find_modules_with_examples():
    for path in sorted(PACKAGE_DIRECTORY.rglob("*.py")):
        if re.search(r"^\s*>>> ", path.read_text(encoding="utf-8"), re.MULTILINE):
            parts = path.relative_to(PACKAGE_DIRECTORY.parent).with_suffix("").parts
            yield ".".join(parts).removesuffix(".__init__")


PUBLIC_CALLABLES = collect_public_callables()


@pytest.mark.parametrize("name", natmal.__all__)
def test_signatures_are_readable_with_deferred_type_imports(name):
    exported = getattr(natmal, name)
    members = inspect.getmembers(exported, is_function_or_method)
    for function in [exported] if inspect.isfunction(exported) else dict(members).values():
        assert isinstance(inspect.signature(function), inspect.Signature)


@pytest.mark.parametrize("name", PUBLIC_CALLABLES)
def test_docstring_parameters_match_signature(name):
    errors = find_docstring_errors(PUBLIC_CALLABLES[name])
    assert not errors, f"{name}: {'; '.join(errors)}"


def test_find_docstring_errors_reports_each_kind_of_mismatch():
    @dataclass
    class Model:
        """Summary.

        Parameters
        ----------
        dim : int, default=50
            The vector size.
        size : int
            A removed parameter.
        """

        dim: int = 100
        window: int = 5

    assert find_docstring_errors(Model) == [
        "window is undocumented",
        "dim has default=100, not 50",
        "size is not a parameter",
    ]


@pytest.mark.parametrize("module_name", list(find_modules_with_examples()))
@pytest.mark.filterwarnings("ignore::natmal.errors.NatmalWarning")  # The examples' data is tiny.
def test_docstring_examples_run(module_name, tmp_path, monkeypatch, request):
    for package, fixture_name in REQUIRED_FIXTURES.items():
        if module_name.startswith(package):
            request.getfixturevalue(fixture_name)
    monkeypatch.chdir(tmp_path)
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    results = doctest.testmod(import_module(module_name), verbose=False, optionflags=flags)
    assert results.attempted > 0
    assert results.failed == 0
