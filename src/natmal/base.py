"""scikit-learn's estimator contract, without the second that importing scikit-learn takes."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, Self

from natmal.errors import SettingError
from natmal.parameters import Parameters

_MAX_VALUE_REPR_LENGTH = 60


@dataclass(kw_only=True, eq=False, repr=False)
class BaseEstimator(Parameters):
    """Base class of all models, compatible with `sklearn.clone`, `Pipeline` and searches.

    A subclass is a keyword-only dataclass whose fields are its parameters. The constructor only
    stores them, so fitted attributes need class-level defaults. `fit` calls `validate_parameters`
    first and changes no parameter.
    """

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        # `dataclass` keeps a __repr__ that the class itself has, and a mixin's cannot shadow it.
        if "__repr__" not in vars(cls):
            cls.__repr__ = BaseEstimator.__repr__  # type: ignore[method-assign]

    def __post_init__(self) -> None:
        """Defer validation to `fit`, which also sees the values from `set_params`."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the constructor's parameters.

        Parameters
        ----------
        deep : bool, default=True
            Ignored, because no parameter is an estimator.

        Returns
        -------
        dict
            The value of each parameter, by name.
        """
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def set_params(self, **params: Any) -> Self:
        """Change parameters. The next `fit` validates their values.

        Parameters
        ----------
        **params
            New values, by parameter name.

        Returns
        -------
        self
            This estimator.

        Raises
        ------
        SettingError
            If a name is not a parameter of this estimator.
        """
        valid_names = self.get_params().keys()
        if unknown_names := sorted(params.keys() - valid_names):
            raise SettingError(
                f"{type(self).__name__} has no setting {unknown_names[0]!r}. "
                f"It has {', '.join(valid_names)}."
            )
        vars(self).update(params)
        return self

    def __repr__(self) -> str:
        arguments = []
        for field in fields(self):
            text = repr(getattr(self, field.name))
            if text != repr(field.default):
                if len(text) > _MAX_VALUE_REPR_LENGTH:
                    text = f"{text[:_MAX_VALUE_REPR_LENGTH]}..."
                arguments.append(f"{field.name}={text}")
        return f"{type(self).__name__}({', '.join(arguments)})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import InputTags, Tags, TargetTags

        return Tags(
            estimator_type=None,
            target_tags=TargetTags(required=False),
            input_tags=InputTags(two_d_array=False, string=True),
        )


def accept_keyword_aliases[**P, R](**aliases: str) -> Callable[[Callable[P, R]], Callable[P, R]]:
    """Create a decorator that lets a method take scikit-learn's keywords beside its own.

    Parameters
    ----------
    **aliases : str
        The method's parameter name for each alias, such as ``X="texts", y="labels"``.

    Returns
    -------
    callable
        The decorator. The decorated method keeps its signature.
    """

    def decorate(method: Callable[P, R]) -> Callable[P, R]:
        @wraps(method)
        def call_method(*args: P.args, **kwargs: P.kwargs) -> R:
            for alias in aliases.keys() & kwargs.keys():
                name = aliases[alias]
                if name in kwargs:
                    raise TypeError(f"{method.__qualname__}() got both {name} and {alias}.")
                kwargs[name] = kwargs.pop(alias)
            return method(*args, **kwargs)

        return call_method

    return decorate
