"""The exceptions and warnings of natmal. Each message states the cause and a remedy."""

import sys
from functools import cache
from typing import Any, Self

# The `python` on PATH may be another interpreter, as under pipx or outside a virtual environment.
PYTHON = f'"{sys.executable}"' if " " in sys.executable else sys.executable


class NatmalError(Exception):
    """Base class of the exceptions that natmal raises for invalid parameters, input or output.

    Examples
    --------
    >>> import natmal
    >>> try:
    ...     natmal.Vectors.load("missing.safetensors")
    ... except natmal.NatmalError as error:
    ...     print(error)
    Cannot read missing.safetensors: No such file or directory.
    """


class SettingError(NatmalError, ValueError):
    """A parameter or command-line flag has an invalid value."""


class InputError(NatmalError, ValueError):
    """An input file or text is unreadable or has invalid content."""


class OutputError(NatmalError):
    """An output cannot be written. An existing file at the output path is unchanged."""


class UnknownWordError(NatmalError, KeyError):
    """A word has no vector."""

    def __str__(self) -> str:
        """Return the message without the quotation marks that KeyError adds."""
        return str(self.args[0])


class TrainingError(NatmalError):
    """Training cannot start or continue."""


class NotFittedError(NatmalError, ValueError, AttributeError):
    """An estimator is used before `fit`.

    If scikit-learn is imported, the exception is also a `sklearn.exceptions.NotFittedError`.
    """

    def __new__(cls, *args: object) -> Self:
        """Create the exception without importing scikit-learn, which is slow to import."""
        sklearn_error = getattr(sys.modules.get("sklearn.exceptions"), "NotFittedError", None)
        error_class: Any = cls
        if sklearn_error and not issubclass(cls, sklearn_error):
            error_class = _create_combined_class(error_class, sklearn_error)
        return ValueError.__new__(error_class, *args)  # type: ignore[no-any-return]


@cache
def _create_combined_class(natmal_error: type, sklearn_error: type) -> type:
    """Return a subclass of both classes that is printed and pickled as `natmal_error`."""
    namespace = {
        "__module__": natmal_error.__module__,
        "__reduce__": lambda error: (natmal_error, error.args, vars(error)),
    }
    return type(natmal_error.__name__, (natmal_error, sklearn_error), namespace)


class MissingExtraError(NatmalError, ImportError):
    """A feature requires an optional dependency that is not installed.

    Parameters
    ----------
    feature : str
        Name of the feature, which starts the message.
    extra : str
        Name of the package extra that provides the dependency.
    """

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(feature, extra)

    def __str__(self) -> str:
        """Return the message, with the command that installs the extra."""
        feature, extra = self.args
        # This interpreter already has natmal, so pip installs only the dependencies of the extra.
        command = f'{PYTHON} -m pip install "natmal[{extra}]"'
        return f"{feature} needs the '{extra}' extra. Run: {command}"


class NatmalWarning(UserWarning):
    """The operation continued, but its input or result may need correction.

    Examples
    --------
    >>> import warnings
    >>> import natmal
    >>> with warnings.catch_warnings(action="error", category=natmal.NatmalWarning):
    ...     vectors = natmal.Vectors(["river"], [[1.0, 0.0]])
    """
