import pickle
from dataclasses import dataclass

import pytest
from sklearn import clone, exceptions

from natmal.base import BaseEstimator, accept_keyword_aliases
from natmal.errors import NotFittedError, SettingError
from natmal.parameters import PATH, Parameters, create_integer_constraint, declare_parameter


@dataclass(kw_only=True, eq=False)
class SizeParameters(Parameters):
    size: int = declare_parameter(1, create_integer_constraint(1), "a size")


@dataclass(kw_only=True, eq=False)
class ExampleEstimator(SizeParameters, BaseEstimator):
    path: str | None = declare_parameter(None, PATH, "a path")

    @accept_keyword_aliases(X="texts", y="labels")
    def fit(self, texts, labels=None):
        self.validate_parameters()
        self.data_ = texts, labels
        return self


def test_constructor_only_stores_parameters():
    assert vars(ExampleEstimator(size=-1)) == {"size": -1, "path": None}


def test_fit_validates_values_from_set_params():
    with pytest.raises(SettingError, match=r"size \(--size\) must be .* not 0"):
        ExampleEstimator().set_params(size=0).fit([])


def test_set_params_rejects_unknown_name():
    with pytest.raises(SettingError, match=r"'sise'.*size, path"):
        ExampleEstimator().set_params(sise=2)


def test_clone_copies_parameters_without_fitted_attributes():
    assert vars(clone(ExampleEstimator(size=3).fit(["a"]))) == {"size": 3, "path": None}


def test_repr_lists_changed_parameters_only():
    assert repr(ExampleEstimator(size=3)) == "ExampleEstimator(size=3)"


def test_repr_truncates_long_values():
    assert repr(ExampleEstimator(path="a" * 999)) == f"ExampleEstimator(path='{'a' * 59}...)"


def test_keyword_aliases_reach_the_named_parameters():
    assert ExampleEstimator().fit(X=["a"], y=[1]).data_ == (["a"], [1])


def test_keyword_alias_conflicts_with_its_parameter():
    with pytest.raises(TypeError, match="both texts and X"):
        ExampleEstimator().fit(texts=["a"], X=["b"])


@pytest.mark.parametrize("error_class", [NotFittedError, exceptions.NotFittedError])
def test_not_fitted_error_has_both_classes_after_pickling(error_class):
    error = pickle.loads(pickle.dumps(NotFittedError("Call fit.")))
    assert isinstance(error, error_class)
    assert str(error) == "Call fit."
