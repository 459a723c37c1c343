import inspect
import pickle

import numpy as np
import pytest
from sklearn import clone, exceptions
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from natmal import LSA, PPMI, FastText, GloVe, Vectors, Word2Vec

MODELS = [Word2Vec, FastText, GloVe, PPMI, LSA]
TEXTS = ["cat dog pet fur", "stock bond bank loan", "pet cat fur", "loan bank stock"] * 100
LABELS = [0, 1] * 200
COMMON_KEYS = {"min_count", "max_vocab", "dim", "seed", "method", "tokens", "losses"}
WINDOW_KEYS = {"freeze", "window", "fixed_window", "epochs", "lr", "sample", "loss"}
WINDOW_KEYS |= {"negative", "ns_exponent"}


@pytest.mark.parametrize("model_class", MODELS)
def test_constructor_only_stores_parameters(model_class):
    model = model_class(dim=-1)
    assert vars(model) == model.get_params()
    assert repr(model) == f"{model_class.__name__}(dim=-1)"


@pytest.mark.parametrize("model_class", MODELS)
def test_docstring_lists_every_parameter(model_class):
    for name in inspect.signature(model_class).parameters:
        assert f"\n{name} : " in model_class.__doc__


@pytest.mark.parametrize("model_class", MODELS)
def test_model_works_in_grid_search_over_pipeline(model_class):
    pipeline = make_pipeline(model_class(seed=1), LogisticRegression())
    grid = {f"{model_class.__name__.lower()}__dim": np.array([4, 8])}
    search = GridSearchCV(pipeline, grid, cv=2, error_score="raise").fit(TEXTS, LABELS)
    assert search.predict(["dog fur", "bond loan"]).tolist() == [0, 1]


def test_transform_returns_mean_word_vector():
    model = Word2Vec(dim=4, epochs=1).fit(X=TEXTS, y=LABELS)
    expected = model.vectors[["cat", "dog"]].mean(axis=0)
    np.testing.assert_allclose(model.transform(X=["Cat, dog"])[0], expected, rtol=1e-5)


def test_fit_transform_accepts_generator():
    model = PPMI(dim=4)
    np.testing.assert_array_equal(model.fit_transform(iter(TEXTS)), model.transform(TEXTS))


def test_transform_raises_sklearn_not_fitted_error():
    with pytest.raises(exceptions.NotFittedError):
        Word2Vec().transform(TEXTS)


@pytest.mark.parametrize(
    ("model", "method_keys"),
    [
        (Word2Vec(epochs=1), WINDOW_KEYS),
        (FastText(epochs=1), WINDOW_KEYS | {"cbow", "min_n", "max_n", "buckets", "hangul"}),
        (GloVe(epochs=1), {"window", "epochs", "lr", "x_max", "alpha"}),
        (PPMI(), {"window"}),
        (LSA(), set()),
    ],
)
def test_stored_settings_have_exact_keys(model, method_keys):
    assert set(model.fit(TEXTS).vectors.settings) == COMMON_KEYS | method_keys


@pytest.mark.parametrize("model_class", [Word2Vec, FastText])
def test_refit_accepts_init_of_another_dim(model_class):
    small, large = (model_class(dim=dim, window=2, epochs=1).fit(TEXTS).vectors for dim in (4, 6))
    model = model_class(init=small, epochs=1)
    parameters = model.get_params()
    assert model.fit(TEXTS).vectors.dim == 4
    assert model.get_params() == parameters
    assert model.set_params(init=large).fit(TEXTS).vectors.dim == 6
    settings = model.set_params(init=None).fit(TEXTS).vectors.settings
    assert (settings["dim"], settings["window"]) == (100, 5)


@pytest.mark.parametrize(
    "copy_model",
    [clone, lambda model: pickle.loads(pickle.dumps(model)), lambda m: Word2Vec(**m.get_params())],
)
def test_copied_model_distinguishes_defaults_from_explicit_values(copy_model, tmp_path):
    path = tmp_path / "initial.safetensors"
    Word2Vec(dim=4, window=2, method="cbow", epochs=1).fit(TEXTS).save(path)
    settings = copy_model(Word2Vec(init=path, window=5, epochs=1)).fit(TEXTS).vectors.settings
    assert (settings["dim"], settings["method"], settings["window"]) == (4, "cbow", 5)


def test_init_keeps_tokenizer_version_1(tmp_path):
    initial = Word2Vec(dim=4, epochs=1).fit(TEXTS).vectors
    initial.tokenizer.version = 1
    initial.save(tmp_path / "initial.safetensors")
    model = Word2Vec(init=tmp_path / "initial.safetensors", epochs=1).fit(["cat <br> dog"] * 9)
    model.save(tmp_path / "updated.safetensors")
    updated = Vectors.load(tmp_path / "updated.safetensors")
    assert ("br" in updated, updated.tokenizer.version) == (True, 1)
