"""Checks for optional dependencies, which run before a module that needs them is imported."""

from collections.abc import Sequence
from importlib.util import find_spec

from natmal.errors import MissingExtraError

_MODULES_BY_EXTRA = {"neural": ["torch"], "pretrained": ["torch", "transformers"]}


def require_extra(feature: str, extra: str = "neural", other_modules: Sequence[str] = ()) -> None:
    """Raise `MissingExtraError` unless `extra` and `other_modules` are installed. Import none."""
    if not all(map(find_spec, [*_MODULES_BY_EXTRA[extra], *other_modules])):
        raise MissingExtraError(feature, extra)
